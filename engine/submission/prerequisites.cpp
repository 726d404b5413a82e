#include "submission/prerequisites.hpp"

#include "os/project.hpp"
#include "run/error.hpp"
#include "submission/run_weights.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::vector<std::string> names_in_after(const Document& document) {
  const json::value& given = member(document.tree, "after");
  std::vector<std::string> names;
  if (given.is_null()) return names;
  for (const json::value& item : given.is_array() ? given.get_array() : json::array(1, given)) {
    names.push_back(item.is_int64() ? dump_json(item) : text_of(item));
    if (names.back().empty())
      throw UsageError(
          document.complaint("after", R"(expected runs' or sweeps' ids or names, as in ["12", "pretrain"].)"));
  }
  return names;
}

Task<bool> exists(Lookup& lookup, std::string name, std::vector<fs::path> places) {
  try {
    co_await lookup.find_one(std::move(name), std::move(places));
    co_return true;
  } catch (const std::runtime_error&) {
    co_return false;
  }
}

class Ordering {
 public:
  explicit Ordering(std::vector<Document>& documents) : documents_(documents) {
    for (size_t index = 0; index < documents.size(); ++index) by_name_.emplace(name_of(index), index);
    for (size_t index = 0; index < documents.size(); ++index) place(index);
  }

  std::vector<size_t> order;

 private:
  std::string name_of(size_t index) const { return text_of(member(documents_[index].tree, "name")); }

  void place(size_t index) {
    if (placed_.contains(index)) return;
    Document& document = documents_[index];
    const bool is_circle = std::ranges::count(path_, name_of(index)) > 0;
    path_.push_back(name_of(index));
    if (is_circle)
      throw UsageError(document.complaint("after", fmt("these would wait for one another: {}.", join(path_, ", "))));
    std::vector<std::string> names = names_in_after(document);
    for (const RunReference& reference : references_in(document)) names.push_back(reference.run);
    // Its own name means the run before it.
    std::erase(names, name_of(index));
    for (const std::string& name : names) {
      if (by_name_.count(name) > 1)
        throw UsageError(document.complaint(
            "after", fmt("several of these files are called '{}'. Give each a name of its own.", name)));
      if (const auto other = by_name_.find(name); other != by_name_.end()) place(other->second);
    }
    path_.pop_back();
    placed_.insert(index);
    order.push_back(index);
  }

  std::vector<Document>& documents_;
  std::multimap<std::string, size_t> by_name_;
  std::set<size_t> placed_;
  std::vector<std::string> path_;
};

}  // namespace

KnownNames names_of(const Prerequisites& prerequisites) {
  KnownNames names;
  for (const Prerequisite& one : prerequisites.all) {
    if (!one.id.empty()) names[one.name] = one.id;
  }
  return names;
}

std::vector<size_t> dependency_order(std::vector<Document>& documents) { return Ordering(documents).order; }

Task<Prerequisites> find_prerequisites(Loop& loop, Lookup& lookup, Document& document, fs::path callers_directory,
                                       KnownNames known) {
  std::vector<RunReference> wanted;
  for (const std::string& name : names_in_after(document)) wanted.push_back({.key_path = "after", .run = name});
  document.tree.stable_erase("after");
  std::ranges::move(references_in(document), std::back_inserter(wanted));
  Prerequisites found;
  if (wanted.empty()) co_return found;
  // Without a repository there is no telling how far above the file's folder its project reaches.
  std::vector<fs::path> places{(callers_directory / document.file).parent_path()};
  co_await loop.offload([&] {
    if (!git_root(places.front())) places.push_back(callers_directory);
  });
  std::set<std::string> awaited;
  for (const RunReference& reference : wanted) {
    try {
      if (!reference.is_well_formed) {
        const bool is_a_run = co_await exists(lookup, reference.run, places);
        if (!is_a_run && !known.contains(reference.run)) continue;
        throw UsageError(fmt("expected run:{0}:best, run:{0}:last or, for a file that it wrote, run:{0}:work/{1}.",
                             reference.run, reference.part));
      }
      std::string id = known.contains(reference.run) ? known.at(reference.run) : reference.run;
      bool waits = true;
      if (!id.empty()) {
        const Target target = co_await lookup.find_one(id, places);
        id = target.id();
        waits = reference.value == nullptr ? target.state() != State::completed
                                           : !has_ended(target.state()) || awaited.contains(id);
      }
      if (waits) awaited.insert(id);
      if ((waits || reference.value == nullptr) &&
          std::ranges::count(found.all, reference.run, &Prerequisite::name) == 0)
        found.all.push_back({reference.run, id});
      if (waits || reference.value == nullptr) continue;
      const auto runs = co_await lookup.trained_runs(id, places);
      *reference.value = reference.lead + file_of(runs.front()->record, reference.part).string();
    } catch (const std::runtime_error& error) {
      throw UsageError(document.complaint(reference.key_path, error.what()));
    }
  }
  found.are_awaited = !awaited.empty();
  co_return found;
}

}  // namespace engine
