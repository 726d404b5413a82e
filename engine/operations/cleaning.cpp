#include "operations/cleaning.hpp"

#include <cmath>

#include "project/archive.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "runs/outputs.hpp"
#include "runs/record_file.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::vector<RunId> runs_of(const Study& study, const std::vector<int64_t>& points) {
  std::vector<RunId> ids;
  for (const int64_t point : points) {
    for (const auto& [id, trial] : study.entries().at(point).trials) ids.push_back(id);
  }
  return ids;
}

std::vector<RunId> best_of(const Sweep& sweep, size_t count) {
  if (count == 0) return {};
  std::vector<int64_t> points = sweep.study.leaders(count);
  std::erase_if(points, [&](int64_t point) { return std::isnan(sweep.study.entries().at(point).mean); });
  if (!sweep.config->settings().goals.objectives.empty())
    std::ranges::copy(sweep.study.front(), std::back_inserter(points));
  return runs_of(sweep.study, points);
}

std::vector<RunId> best_of(const std::vector<RunPtr>& runs, size_t count) {
  std::multimap<double, RunId> ranked;
  const RunRecord* first = nullptr;
  for (const RunPtr& run : count > 0 ? runs : std::vector<RunPtr>()) {
    const RunRecord& record = run->record;
    if (!record.best || !record.diverged.empty()) continue;
    if (first == nullptr) first = &record;
    if (record.monitor != first->monitor || record.mode != first->mode) {
      throw UsageError(
          fmt("--keep-best cannot rank run {}, by {}, against run {}, by {}. Name runs that have one monitor.",
              label(record.id), record.monitor, label(first->id), first->monitor));
    }
    ranked.emplace(number_of(member(record.best->metrics, record.monitor)) * (record.mode == "max" ? -1 : 1),
                   record.id);
  }
  std::vector<RunId> ids;
  for (const auto& [loss, id] : ranked) {
    if (ids.size() < count) ids.push_back(id);
  }
  return ids;
}

/// Those that the sweep would resume.
std::vector<RunId> unfinished_of(const Sweep& sweep) {
  if (sweep.record.state == State::completed) return {};
  std::vector<RunId> ids = sweep.study.all_waiting();
  ids.insert(ids.end(), sweep.record.suspended.begin(), sweep.record.suspended.end());
  return ids;
}

/// Unless the reader is being cleaned too.
void spare_what_is_read(const std::vector<RunPtr>& runs, const std::multimap<RunId, std::string>& readers,
                        std::map<RunId, std::string>& spared) {
  std::set<std::string> going;
  for (const RunPtr& run : runs) {
    if (!spared.contains(run->record.id)) going.insert(label(run->record.id));
  }
  for (size_t before = 0; std::exchange(before, going.size()) != going.size();) {
    for (const auto& [id, reader] : readers) {
      if (!going.contains(reader) && going.erase(label(id)) > 0) spared[id] = fmt("{} reads its files", reader);
    }
  }
}

/// By each prerequisite's id, one that has yet to start for want of it.
std::map<std::string, std::string> awaited_in(Database& database) {
  std::map<std::string, std::string> awaited;
  const auto add = [&](const auto& record) {
    if (!record.prerequisites.are_awaited) return;
    for (const Prerequisite& one : record.prerequisites.all) awaited[one.id] = label(record.id);
  };
  for (const State state : {State::queued, State::running, State::paused, State::stopped, State::failed}) {
    std::ranges::for_each(database.runs({.state = state}), add);
    std::ranges::for_each(database.sweeps_in(state), add);
  }
  return awaited;
}

}  // namespace

Task<Cleaning::Needs> Cleaning::needs_of(std::vector<RunPtr> runs) {
  std::map<std::string, std::string> awaited;
  std::map<std::string, std::string> readers;
  co_await storage_.read([&](Database& database) {
    awaited = awaited_in(database);
    readers = database.models_that_name_outputs();
  });
  Needs needs;
  std::map<RunId, std::string>& needed = needs.reasons;
  std::set<SweepId> sweeps;
  for (const RunPtr& run : runs) {
    const RunRecord& record = run->record;
    if (record.sweep) sweeps.insert(*record.sweep);
    const std::string id = label(record.id);
    if (awaited.contains(id)) needed[record.id] = fmt("{} waits for it", awaited.at(id));
    const std::string folder = fmt("/{}/", fs::path(record.dir).filename().string());
    for (const auto& [reader, settings] : readers) {
      if (reader == id || needed.contains(record.id) || settings.find(folder) == std::string::npos) continue;
      const auto other = co_await lookup_.by_id(reader);
      if (other && !(other->run && other->run->record.is_cleaned)) needs.readers.emplace(record.id, reader);
    }
  }
  for (const SweepId id : sweeps) {
    const SweepPtr sweep = co_await sweeps_.load(id);
    if (!sweep) continue;
    for (const RunId trial : unfinished_of(*sweep)) needed[trial] = "its sweep may resume it";
    if (!awaited.contains(label(id))) continue;
    for (const RunId trial : best_of(*sweep, 1)) needed[trial] = fmt("{} waits for its sweep", awaited.at(label(id)));
  }
  co_return needs;
}

Task<std::set<fs::path>> Cleaning::unused_copies(std::set<fs::path> runs_folders, std::string tag) {
  std::set<fs::path> copies;
  co_await loop_.offload([&] {
    std::set<fs::path> stores{plugins_.copies().folder};
    for (const fs::path& folder : runs_folders) stores.insert(folder / code_store);
    for (const fs::path& store : stores) {
      std::error_code absent;
      for (const auto& entry : fs::directory_iterator(store, absent)) {
        const fs::path& path = entry.path();
        const std::string name = path.filename();
        if (name.ends_with(".so") || (name.starts_with(tag) && name.ends_with(".zip")) ||
            name.starts_with("python-" + tag))
          copies.insert(path);
      }
    }
  });
  co_await storage_.read([&](Database& database) {
    std::erase_if(copies, [&](const fs::path& path) { return database.mentions(path.stem()); });
  });
  co_await loop_.offload([&] { copies = unnamed_by_neighbours(copies); });
  co_return copies;
}

Task<Cleaned> Cleaning::clean(Targets targets, CleanOrder order) {
  const int64_t last_submission = runs_.last_submission;
  const auto is_quiet = [&] { return submissions_.in_preparation == 0 && runs_.last_submission == last_submission; };
  const bool began_quietly = is_quiet();
  std::vector<RunPtr> runs;
  std::set<fs::path> runs_folders{runs_.parent_folder({.submitter = {order.caller.directory}})};
  const auto records = co_await lookup_.records_of(targets);
  for (const auto& [id, record] : records) {
    const RunPtr run = co_await runs_.load(id);
    if (!run || record.dir.empty()) continue;
    runs.push_back(run);
    runs_folders.insert(fs::path(record.dir).parent_path());
  }
  Needs needs = co_await needs_of(runs);
  std::map<RunId, std::string>& spared = needs.reasons;

  // Nothing waits between deciding on a run and marking it, so none is resumed in between.
  std::vector<RunId> best = best_of(targets.runs, order.keep_best.value_or(0));
  for (const SweepPtr& sweep : targets.sweeps)
    std::ranges::copy(best_of(*sweep, order.keep_best.value_or(1)), std::back_inserter(best));
  for (const RunId id : best) spared[id] = "it is among the best";
  for (const RunPtr& run : runs) {
    if (!run->is_settled() || !has_ended(run->record.state))
      spared[run->record.id] = fmt("it is {}", label(run->record.state));
  }
  spare_what_is_read(runs, needs.readers, spared);
  Cleaned result{.dry_run = order.is_dry_run};
  std::vector<RunRecord> cleaned;
  for (const RunPtr& run : runs) {
    RunRecord& record = run->record;

    if (spared.contains(record.id) && !record.is_cleaned) result.spared.push_back({record.id, spared.at(record.id)});
    if ((spared.contains(record.id) && !record.is_cleaned) || run->removed) continue;
    cleaned.push_back(record);
    if (record.is_cleaned) continue;
    result.runs.push_back(record.id);
    if (order.is_dry_run) continue;
    record.is_cleaned = true;
    record.weights_epoch.reset();
    runs_.note(*run, "cleaned", "Its weights, checkpoints and outputs have been deleted.");
    runs_.save(run);
    if (const SweepPtr sweep = record.sweep ? sweeps_.find(*record.sweep) : nullptr) sweep->study.note(record);
  }
  // On a full disk, it is this that makes room for the commit.
  co_await storage_.try_to_commit();

  DiskUsage usage;
  co_await loop_.offload([&] {
    std::erase_if(cleaned, [](const RunRecord& record) { return !owns_folder(record); });
    for (const RunRecord& record : cleaned) {
      for (const fs::path& output : outputs_in(record.dir)) usage.add(output);
    }
    for (const RunRecord& record : order.is_dry_run ? std::vector<RunRecord>() : cleaned) remove_outputs(record.dir);
  });
  const std::set<fs::path> unused = co_await unused_copies(runs_folders, project::home_tag(order.caller.environment));
  // A submission keeps its code before any record names it. So these go on the loop, where none can begin.
  for (const fs::path& path : began_quietly&& is_quiet() ? unused : std::set<fs::path>()) {
    usage.add(path);
    result.unused.push_back(path);
    if (!order.is_dry_run) fs::remove_all(path);
  }
  result.freed = usage.freed();
  co_return result;
}

}  // namespace engine
