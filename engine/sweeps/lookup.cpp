#include "sweeps/lookup.hpp"

#include "os/project.hpp"
#include "run/error.hpp"
#include "study/leaderboard.hpp"
#include "text/codec.hpp"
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

}  // namespace

bool Targets::are_settled() const {
  const auto is_at_rest = [](const auto& one) { return one->is_settled() || one->record.prerequisites.blocked_by; };
  return std::ranges::all_of(runs, is_at_rest) && std::ranges::all_of(sweeps, is_at_rest);
}

std::string Target::id() const { return run ? label(run->record.id) : label(sweep->record.id); }

Task<Target> Lookup::find_one(std::string name, std::vector<fs::path> places) {
  const std::vector<std::string> names{name};
  const Targets found = co_await find(names, Naming::newest, std::move(places));
  co_return found.runs.empty() ? Target{nullptr, found.sweeps.front()} : Target{found.runs.front(), nullptr};
}

Task<std::optional<Target>> Lookup::by_id(std::string id) {
  Targets found;
  if (!co_await add_by_id(id, found)) co_return std::nullopt;
  co_return found.runs.empty() ? Target{nullptr, found.sweeps.front()} : Target{found.runs.front(), nullptr};
}

Task<std::string> Lookup::completed_as(std::string fingerprint) {
  std::string id;
  co_await storage_.read([&](Database& database) { id = database.completed_as(fingerprint); });
  co_return id;
}

Task<Targets> Lookup::find(std::vector<std::string> names, Naming naming, std::vector<fs::path> places) {
  if (names.empty()) throw UsageError("name a run: by its id, a sweep's id such as s3, or its name.");
  Targets targets;
  for (const auto& name : names) {
    if (co_await add_by_id(name, targets)) continue;
    const std::string id = co_await id_for_name(name, naming, places);
    if (!co_await add_by_id(id, targets)) throw std::runtime_error(fmt("'{}' has just been removed.", name));
  }
  co_return targets;
}

Task<bool> Lookup::add_by_id(const std::string& text, Targets& targets) {
  if (const auto id = parse_id(text)) {
    const RunPtr run = co_await runs_.load(RunId{*id});
    if (run && std::ranges::count(targets.runs, run) == 0) targets.runs.push_back(run);
    co_return run != nullptr;
  }
  if (const auto id = text.starts_with('s') ? parse_id(text.substr(1)) : std::nullopt) {
    const SweepPtr sweep = co_await sweeps_.load(SweepId{*id});
    if (sweep && std::ranges::count(targets.sweeps, sweep) == 0) targets.sweeps.push_back(sweep);
    co_return sweep != nullptr;
  }
  co_return false;
}

Task<std::string> Lookup::id_for_name(const std::string& name, Naming naming, const std::vector<fs::path>& places) {
  std::vector<Namesake> all;
  std::vector<std::string> other_names;
  co_await storage_.read([&](Database& database) {
    all = database.named(name);
    if (all.empty()) other_names = database.recent_names();
  });
  if (all.empty()) {
    const bool is_id = parse_id(name.starts_with('s') ? name.substr(1) : name).has_value();
    throw std::runtime_error(
        fmt("there is no run or sweep '{}'.{}", name,
            is_id || other_names.empty() ? " `engine ls --all` lists them." : suggest(name, other_names)));
  }
  co_await loop_.offload([&] { all = in_project(all, name, places); });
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

Task<std::vector<RunPtr>> Lookup::trained_runs(std::string name, std::vector<fs::path> places) {
  const std::vector<std::string> names{name};
  Targets targets = co_await find(names, Naming::newest, std::move(places));
  if (!targets.sweeps.empty()) {
    const json::object winner = winner_of(*targets.sweeps.front());
    for (const RunId id : decoded<std::vector<RunId>>(winner.at("runs"))) {
      const RunPtr run = co_await runs_.load(id);
      if (run) targets.runs.push_back(run);
    }
  }
  if (targets.runs.empty()) throw std::runtime_error(fmt("'{}' has just been removed.", name));
  if (const RunRecord& record = targets.runs.front()->record; record.kind != "fit")
    throw UsageError(fmt("run {} is of the kind '{}'. Name a run that trained.", label(record.id), record.kind));
  co_return targets.runs;
}

Task<std::map<RunId, RunRecord>> Lookup::records_of(const Targets& targets) {
  std::map<RunId, RunRecord> records;
  for (const RunPtr& run : targets.runs) records[run->record.id] = run->record;
  for (const SweepPtr& sweep : targets.sweeps) {
    auto trials = co_await sweeps_.trials_of(sweep->record.id);
    for (RunRecord& trial : trials) records[trial.id] = std::move(trial);
  }
  co_return records;
}

json::object winner_of(const Sweep& sweep) {
  const std::string id = label(sweep.record.id);
  const Study& study = sweep.study;
  const auto winner = study.winner();
  if (sweep.record.reason == Reason::unused_parameter)
    throw std::runtime_error(fmt("{} has no winner: {}", id, sweep.record.message));
  if (!winner && !sweep.config->settings().goals.constraints.empty())
    throw std::runtime_error(
        fmt("no trial of {0} has completed within its constraints. `engine show {0}` lists them.", id));
  if (!winner) {
    throw std::runtime_error(fmt("no trial of {0} has completed with a value for {1}. `engine show {0}` lists them.",
                                 id, study.monitor().empty() ? "its metric" : study.monitor()));
  }
  return public_point(*sweep.config, study, *winner);
}

}  // namespace engine
