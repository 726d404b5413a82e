#include "operations/labels.hpp"

#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t longest_assignment = 10'000;
constexpr int64_t highest_priority = 1'000'000;

std::vector<std::string> tags_in(const std::string& text, const json::value& value) {
  std::vector<std::string> tags;
  if (const auto* list = value.if_array()) {
    for (const json::value& item : *list) tags.push_back(item.is_string() ? text_of(item) : dump_json(item));
  } else {
    // A shell takes the quotes out of ["a", "b"].
    const bool has_brackets = text.starts_with('[') && text.ends_with(']');
    for (const std::string& tag : split(has_brackets ? text.substr(1, text.size() - 2) : text, ','))
      tags.emplace_back(trim(tag));
  }
  std::erase(tags, "");
  return tags;
}

std::string checked_name(const std::string& name) {
  const size_t digits = name.starts_with('s') && name.size() > 1 ? 1 : 0;
  if (name.find_first_not_of("0123456789", digits) == std::string::npos)
    throw UsageError(fmt("name={}: a name cannot be empty, or look like an id. Add a word to it.", name));
  return name;
}

}  // namespace

Labels::Labels(std::vector<std::string>& assignments) {
  std::vector<std::string> others;
  for (const std::string& assignment : assignments) {
    const auto [key, value] = parse_assignment(assignment);
    const std::string text =
        value.is_string() ? text_of(value) : std::string(trim(assignment.substr(assignment.find('=') + 1)));
    if (key == "name") {
      name_ = checked_name(text);
    } else if (key == "note") {
      note_ = text;
    } else if (key == "tags" || key == "tags+" || key == "tags-") {
      tags_.push_back({key.substr(4), tags_in(text, value)});
    } else if (key == "resources.priority" || key == "priority") {
      if (!value.is_int64() || std::abs(number_of(value)) > highest_priority)
        throw UsageError(fmt("{0}: expected a whole number from -{1} to {1}.", assignment, highest_priority));
      priority_ = value.get_int64();
    } else {
      others.push_back(assignment);
      continue;
    }
    if (assignment.size() > longest_assignment)
      throw UsageError(fmt("{} cannot be over {} bytes.", key, longest_assignment));
    typed_.push_back(assignment);
  }
  assignments = std::move(others);
}

void Labels::check(const Targets& targets) const {
  for (const RunPtr& run : targets.runs) {
    if (const auto sweep = run->record.sweep; sweep && name_) {
      throw UsageError(
          fmt("run {0} is a trial, and has its sweep's name. `engine set {1} name=...` changes that; a trial can have "
              "tags and a note.",
              label(run->record.id), label(*sweep)));
    }
  }
}

template <class Record>
void Labels::change(Record& record, json::object& experiment, const std::vector<std::string>* inherited) const {
  record.name = name_.value_or(record.name);
  if (inherited == nullptr) record.note = note_.value_or(record.note);
  for (const auto& [sign, tags] : tags_) {
    if (sign.empty())
      std::erase_if(record.tags, [&](const std::string& tag) {
        return inherited == nullptr || std::ranges::count(*inherited, tag) > 0;
      });
    for (const std::string& tag : tags) {
      std::erase(record.tags, tag);
      if (sign != "-") record.tags.push_back(tag);
    }
  }
  if (experiment.empty()) return;
  if (name_) experiment["name"] = record.name;
  if (!tags_.empty()) experiment["tags"] = encode(record.tags);
  if (priority_) experiment.emplace("resources", json::object()).first->value().as_object()["priority"] = *priority_;
}

Task<> Labels::apply(Runs& runs, Sweeps& sweeps, Targets targets) const {
  if (typed_.empty()) co_return;
  std::vector<RunPtr> changed = targets.runs;
  std::vector<std::string> inherited;
  for (const SweepPtr& sweep : targets.sweeps) {
    while (sweep->making_a_trial) co_await runs.changed.wait();
    inherited = sweep->record.tags;
    Document document = sweep->config->document();
    change(sweep->record, document.tree, nullptr);
    sweeps.reconfigure(sweep, std::make_shared<SweepConfig>(std::move(document), sweep->config->number_kinds()));
    if (!name_ && tags_.empty() && !priority_) continue;
    const auto trials = co_await sweeps.trials_of(sweep->record.id);
    for (const RunRecord& trial : trials) {
      if (RunPtr run = co_await runs.load(trial.id)) changed.push_back(std::move(run));
    }
  }
  auto together = runs.one_commit();
  for (const RunPtr& run : changed) {
    if (run->removed) continue;
    change(run->record, run->spec.experiment, targets.sweeps.empty() ? nullptr : &inherited);
    if (priority_) {
      run->resources.priority = static_cast<int>(*priority_);
      if (auto& inference = run->spec.inference; inference && inference->deferred)
        inference->deferred->assignments.push_back(fmt("resources.priority={}", *priority_));
    }
    runs.note(*run, "set", join(typed_, " "));
    runs.save_spec(*run);
    runs.save(run);
  }
  together.unlock();
  for (const RunPtr& run : changed) co_await runs.write_experiment(*run);
}

}  // namespace engine
