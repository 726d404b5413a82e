#include "supervisor/targets.hpp"

#include "os/project.hpp"
#include "protocol/control.hpp"
#include "run/error.hpp"
#include "supervisor/supervisor.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr size_t most_offered = 5;

std::optional<int64_t> parse_id(std::string_view text) {
  if (text.empty() || text.size() > 18 || text.find_first_not_of("0123456789") != std::string_view::npos)
    return std::nullopt;
  return std::stoll(std::string(text));
}

Task<bool> add_by_id(Supervisor& supervisor, const std::string& text, Targets& targets) {
  if (const auto id = parse_id(text)) {
    const RunPtr run = co_await supervisor.runs.load(RunId{*id});
    if (run && std::ranges::count(targets.runs, run) == 0) targets.runs.push_back(run);
    co_return run != nullptr;
  }
  if (const auto id = text.starts_with('s') ? parse_id(text.substr(1)) : std::nullopt) {
    const SweepPtr sweep = co_await supervisor.sweeps.load(SweepId{*id});
    if (sweep && std::ranges::count(targets.sweeps, sweep) == 0) targets.sweeps.push_back(sweep);
    co_return sweep != nullptr;
  }
  co_return false;
}

/// A run belongs both to its file's project and to the one in which it was submitted.
std::vector<Namesake> in_project(const std::vector<Namesake>& all, const std::string& name,
                                 const std::vector<fs::path>& places) {
  std::map<fs::path, fs::path> known;
  const auto project = [&](const fs::path& folder) {
    if (!known.contains(folder)) known[folder] = project_of(folder);
    return known.at(folder);
  };
  const auto files_project = [&](const Namesake& one) {
    return project((fs::path(one.directory) / one.file).parent_path());
  };
  for (const fs::path& place : places) {
    std::vector<Namesake> ours;
    std::ranges::copy_if(all, std::back_inserter(ours), [&](const Namesake& one) {
      return files_project(one) == project(place) || project(one.directory) == project(place);
    });
    if (!ours.empty()) return ours;
  }
  std::map<fs::path, std::string> newest;
  for (const Namesake& one : all) newest[files_project(one)] = one.id;
  if (places.empty() && newest.size() == 1) return all;
  std::vector<std::string> offers;
  for (const auto& [folder, id] : newest) {
    if (offers.size() < most_offered) offers.push_back(fmt("{} in {}", id, folder.string()));
  }
  throw std::runtime_error(fmt("{} Name another project's by its id: {}.",
                               places.empty() ? fmt("several projects have a run or sweep '{}'.", name)
                                              : fmt("there is no run or sweep '{}' in this project, {}.", name,
                                                    project(places.front()).string()),
                               join(offers, ", ")));
}

Task<std::string> id_for_name(Supervisor& supervisor, const std::string& name, Naming naming,
                              const std::vector<fs::path>& places) {
  std::vector<Namesake> all;
  std::vector<std::string> other_names;
  co_await supervisor.read([&](Database& database) {
    all = database.named(name);
    if (all.empty()) other_names = database.recent_names();
  });
  if (all.empty()) {
    const bool is_id = parse_id(name.starts_with('s') ? name.substr(1) : name).has_value();
    throw std::runtime_error(
        fmt("there is no run or sweep '{}'.{}", name,
            is_id || other_names.empty() ? " `engine ls --all` lists them." : suggest(name, other_names)));
  }
  co_await supervisor.loop.offload([&] { all = in_project(all, name, places); });
  std::vector<std::string> candidates;
  for (const Namesake& namesake : all) {
    if (naming == Naming::only || !has_ended(namesake.state)) candidates.push_back(namesake.id);
  }
  if (candidates.size() > 1 && naming != Naming::newest) {
    throw UsageError(
        fmt("{} runs are called '{}': {}. Name one by its id.", candidates.size(), name, join(candidates, ", ")));
  }
  co_return candidates.size() == 1 ? candidates.front() : all.back().id;
}

}  // namespace

bool Targets::are_settled() const {
  return std::ranges::all_of(runs, [](const RunPtr& run) { return run->is_settled(); }) &&
         std::ranges::all_of(sweeps, [](const SweepPtr& sweep) { return sweep->is_settled(); });
}

Task<Targets> find_targets(Supervisor& supervisor, std::vector<std::string> names, Naming naming,
                           std::vector<fs::path> places) {
  if (names.empty()) throw UsageError("name a run: by its id, a sweep's id such as s3, or its name.");
  Targets targets;
  for (const auto& name : names) {
    if (co_await add_by_id(supervisor, name, targets)) continue;
    const std::string id = co_await id_for_name(supervisor, name, naming, places);
    if (!co_await add_by_id(supervisor, id, targets))
      throw std::runtime_error(fmt("'{}' has just been removed.", name));
  }
  co_return targets;
}

Task<Targets> find_targets(Request& request, Naming naming) {
  return find_targets(request.supervisor, request.strings("targets"), naming, places_of(request));
}

std::vector<fs::path> places_of(const Request& request) {
  if (request["caller"].is_null()) return {};
  return {request.caller().directory};
}

Task<std::vector<RunRecord>> trials_of(Supervisor& supervisor, SweepId sweep) {
  std::vector<RunRecord> trials;
  co_await supervisor.read([&](Database& database) { trials = database.trials(sweep); });
  for (RunRecord& trial : trials) {
    if (is_active(trial.state)) trial = RunRecord(supervisor.runs.freshest(trial));
  }
  co_return trials;
}

Task<json::value> report(Supervisor& supervisor, const Targets& targets) {
  std::map<RunId, json::object> by_id;
  json::array sweeps;
  for (const RunPtr& run : targets.runs) by_id[run->record.id] = control::to_public(run->record);
  for (const SweepPtr& sweep : targets.sweeps) {
    sweeps.push_back(control::to_public(sweep->record));
    const auto trials = co_await trials_of(supervisor, sweep->record.id);
    for (const RunRecord& trial : trials) by_id[trial.id] = control::to_public(trial);
  }
  json::array runs;
  for (auto& [id, run] : by_id) runs.push_back(std::move(run));
  co_return json::object{{"runs", std::move(runs)}, {"sweeps", std::move(sweeps)}};
}

}  // namespace engine
