#include "operations/importing.hpp"

#include <boost/scope/defer.hpp>

#include "operations/foreign_runs.hpp"
#include "os/files.hpp"
#include "os/project.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "store/curves.hpp"
#include "store/finding.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr const char* was_copied_early =
    "It was under way when its folder was copied. Import a later copy for the rest.";
// A larger one would leave this home no ids.
constexpr int64_t largest_kept_id = 1'000'000'000;

/// To the microsecond, so it is a sweep's own. Its name and its fingerprint may change.
using SweepKey = double;
SweepKey key_of(const SweepRecord& sweep) { return sweep.submitted_at; }

/// Its old id if no run here has had that, so that it matches its folder's name.
template <class Id>
Id take_id(Id old, int64_t& last) {
  last = number(old) > last && number(old) < largest_kept_id ? number(old) : last + 1;
  return Id{last};
}

template <class Record>
void bring_to_rest(Record& record, double time) {
  record.prerequisites.blocked_by.reset();
  if (!is_active(record.state)) return;
  record.state = State::stopped;
  record.reason = Reason::interrupted;
  record.message = was_copied_early;
  record.ended_at = time;
}

auto progress_of(const RunRecord& run) {
  return std::tuple(run.attempts, run.step, !is_active(run.state) && run.message != was_copied_early,
                    run.metrics.size());
}

auto progress_of(const SweepRecord& sweep) {
  return std::tuple(sweep.points_made, !is_active(sweep.state) && sweep.message != was_copied_early, sweep.ended_at);
}

}  // namespace

/// One call's work.
class Importing::Batch {
 public:
  Batch(Importing& owner, control::Caller caller) : all_(owner), caller_(std::move(caller)) {}

  Task<Imported> run(std::vector<fs::path> folders) {
    std::vector<ForeignRun> found;
    co_await all_.loop_.offload([&] {
      found = find_foreign_runs(folders, result_.refusals);
      project_ = project_of(caller_.directory);
    });
    co_await all_.storage_.read([&](Database& database) {
      known_runs_ = database.runs_by_token();
      for (const SweepRecord& sweep : finding::sweeps(database.sqlite(), 0, -1)) sweeps_[key_of(sweep)] = sweep.id;
    });
    std::map<SweepKey, const ForeignRun*> latest;
    for (const ForeignRun& run : found) {
      if (const auto& sweep = run.head.sweep) {
        const ForeignRun*& known = latest[key_of(sweep->record)];
        if (known == nullptr || known->head.written_at < run.head.written_at) known = &run;
      }
    }
    for (const ForeignRun& run : found) reserve_ids(run);
    for (ForeignRun& run : found) {
      try {
        const auto& sweep = run.head.sweep;
        const ForeignRun& fullest = sweep ? *latest.at(key_of(sweep->record)) : run;
        co_await take(run, fullest);
      } catch (const std::runtime_error& error) {
        result_.refusals.push_back(fmt("{}: {}", run.folder.string(), error.what()));
      }
    }
    for (auto& [id, sweep] : changed_sweeps_) {
      std::vector<RunId> suspended = interrupted_[id];
      for (const RunId trial : sweep.suspended) {
        if (const auto here = run_id(origins_.at(id), trial)) suspended.push_back(*here);
      }
      sweep.suspended = std::move(suspended);
      all_.storage_.write([record = sweep](Database& database) { database.put(record); });
    }
    for (const auto& [id, origin] : origins_) {
      if (const SweepPtr loaded = all_.sweeps_.find(id); loaded && loaded->is_settled() && !loaded->is_loading)
        all_.sweeps_.unload(id);
    }
    co_return result_;
  }

 private:
  /// Before any is taken, since a run may wait for a later one.
  void reserve_ids(const ForeignRun& run) {
    const RunRecord& record = run.head.record;
    const auto known = known_runs_.find(record.token);
    const RunId id = new_ids_[record.token] =
        known != known_runs_.end() ? known->second : take_id(record.id, all_.runs_.last_id);
    ids_[{run.origin, label(record.id)}] = label(id);
    if (!run.head.sweep) return;
    const SweepRecord& sweep = run.head.sweep->record;
    const auto [entry, is_new] = sweeps_.try_emplace(key_of(sweep));
    if (is_new) entry->second = take_id(sweep.id, all_.sweeps_.last_id);
    ids_[{run.origin, label(sweep.id)}] = label(entry->second);
  }

  Task<> take(ForeignRun& run, const ForeignRun& fullest) {
    RunPtr known;
    if (const auto id = known_runs_.find(run.head.record.token); id != known_runs_.end())
      known = co_await all_.runs_.load(id->second);
    const bool holds_more = !known || (known->record.is_imported && known->is_settled() &&
                                       progress_of(run.head.record) > progress_of(known->record));
    const std::string old_id = label(run.head.record.id);

    if (known && !holds_more) {
      co_await follow_if_moved(known, run.folder);
      if (known->record.is_imported) co_await take_sweep(fullest, false);
      co_return;
    }
    RecordRows rows;
    co_await all_.loop_.offload([&] {
      if (is_in_use(run.folder))
        throw std::runtime_error("it is running, under another ENGINE_HOME. Import it when it has ended.");
      rows = read_record_rows(run.folder);
      // `cp` and `scp` leave hidden files out of a *.
      if (!fs::exists(run.folder / folder::lock)) write_atomically(run.folder / folder::lock, run.head.record.token);
    });
    RunRecord record = run.head.record;
    RunSpec spec = run.head.spec;
    record.sweep = co_await take_sweep(fullest, true);
    const std::string other_builds = co_await find_plugins(spec.plugins);
    if (known && !known->is_settled()) throw std::runtime_error("it has just been resumed here.");
    record.id = new_ids_.at(record.token);
    if (record.sweep && is_active(record.state)) interrupted_[*record.sweep].push_back(record.id);
    if (!known && label(record.id) != old_id)
      result_.renumbered.push_back({{"id", number(record.id)}, {"folder", record.dir}});
    adopt(record, spec, run);
    std::vector<RunEvent> events = run.head.events;
    events.push_back({all_.loop_.unix_time(), "imported",
                      fmt("It was run {} in {}.{}", old_id, run.origin.string(), other_builds), record.step});
    if (known) std::tie(known->record, known->spec) = std::tie(record, spec);
    (known ? result_.updated : result_.runs).push_back(record.id);
    all_.storage_.write([record, spec, events, held = std::move(rows)](Database& database) {
      database.remove(record.id);
      database.put(record);
      database.put(record.id, spec);
      for (const RunEvent& event : events) database.put(record.id, event);
      database.replace_epochs(record.id, held.reports);
      curves::put_steps(database.sqlite(), record.id, 0, held.steps);
    });
    if (!record.sweep || result_.runs.size() % 64 == 0) co_await all_.storage_.until_committed();
  }

  void adopt(RunRecord& record, RunSpec& spec, const ForeignRun& run) {
    record.is_imported = true;
    record.project = project_;
    record.process.reset();
    record.stop_cause.reset();
    record.job.end();
    bring_to_rest(record, run.head.written_at);
    renumber(record, run.origin);
    if (auto& inference = spec.inference; inference && inference->subject)
      inference->subject = run_id(run.origin, *inference->subject);
    spec.provenance["file"] = (fs::path(spec.submitter.directory) / text_of(member(spec.provenance, "file"))).string();
    spec.submitter.directory = caller_.directory;
    spec.submitter.umask = caller_.umask;
  }

  template <class Record>
  void renumber(Record& record, const fs::path& origin) {
    int64_t& submission = submissions_[{origin, record.submission}];
    if (submission == 0) submission = ++all_.runs_.last_submission;
    record.submission = submission;
    for (Prerequisite& one : record.prerequisites.all) one.id = ids_[{origin, one.id}];
  }

  std::optional<RunId> run_id(const fs::path& origin, RunId old) {
    const std::string& id = ids_[{origin, label(old)}];
    return id.empty() ? std::nullopt : std::optional(RunId{std::stoll(id)});
  }

  /// The sweep of that trial, as its folder has it, unless this home has as much.
  Task<std::optional<SweepId>> take_sweep(const ForeignRun& trial, bool gains_a_trial) {
    if (!trial.head.sweep) co_return std::nullopt;
    SweepCopy sweep = *trial.head.sweep;
    const SweepId id = sweep.record.id = sweeps_.at(key_of(sweep.record));
    if (const SweepPtr loaded = all_.sweeps_.find(id); loaded && !loaded->is_settled()) {
      if (gains_a_trial)
        throw std::runtime_error(fmt("its sweep is under way here, as {}. Pause that first.", label(id)));
      co_return id;
    }
    if (!origins_.emplace(id, trial.origin).second) co_return id;
    std::optional<SweepRecord> known;
    co_await all_.storage_.read([&](Database& database) { known = database.sweep(id); });
    if (known && progress_of(*known) >= progress_of(sweep.record)) co_return id;
    if (known && is_active(sweep.record.state) && known->points_made == sweep.record.points_made) co_return id;
    if (!known) result_.sweeps.push_back(label(id));
    co_await find_plugins(sweep.spec.plugins);
    sweep.record.has_untold_end = false;
    bring_to_rest(sweep.record, trial.head.written_at);
    renumber(sweep.record, trial.origin);
    json::value& file = sweep.spec.document.as_object()["file"];
    file = (fs::path(sweep.spec.submitter.directory) / text_of(file)).string();
    sweep.spec.submitter.directory = caller_.directory;
    changed_sweeps_[id] = sweep.record;
    all_.storage_.write([sweep](Database& database) {
      database.put(sweep.record);
      database.put(sweep.record.id, sweep.spec);
    });
    co_return id;
  }

  Task<> follow_if_moved(RunPtr run, fs::path folder) {
    bool has_moved = false;
    const RunRecord record = run->record;
    co_await all_.loop_.offload([&] { has_moved = !owns_folder(record); });
    has_moved = has_moved && run->is_settled() && folder != record.dir;
    (has_moved ? result_.updated : result_.unchanged).push_back(record.id);
    if (!has_moved) co_return;
    SweepPtr sweep;
    if (record.sweep && moved_sweeps_.insert(*record.sweep).second) sweep = co_await all_.sweeps_.load(*record.sweep);
    const auto together = all_.storage_.one_commit();
    if (sweep && sweep->is_settled()) {
      relocate(sweep->spec, fs::path(record.dir).parent_path(), folder.parent_path());
      all_.sweeps_.reconfigure(
          sweep, std::make_shared<SweepConfig>(decoded<Document>(sweep->spec.document), sweep->spec.integer_keys));
    }
    relocate(run->record, run->spec, folder);
    all_.runs_.note(*run, "imported", fmt("Its folder has moved from {}.", record.dir));
    all_.runs_.save_spec(*run);
    all_.runs_.save(run);
  }

  /// A folder has no plugins, so each is taken as it is here. Gives a sentence on those that differ.
  Task<std::string> find_plugins(std::map<std::string, PluginBuild>& plugins) {
    std::vector<std::string> others;
    for (auto& [reference, build] : plugins) {
      if (!builds_.contains(reference)) {
        try {
          const PluginBuild here = co_await all_.plugins_.take(reference, caller_.environment, caller_.directory);
          builds_[reference] = here;
        } catch (const UsageError&) {
          builds_[reference] = {};
        }
      }
      const PluginBuild& here = builds_.at(reference);
      // Nor is a hash from elsewhere to be taken for a path.
      build.hash = fs::path(build.hash).filename();
      if (here.hash.empty() || (here.hash != build.hash && fs::exists(all_.plugins_.copies().file_of(build)))) continue;
      if (here.hash != build.hash) others.push_back(reference);
      build = here;
    }
    co_return others.empty() ? "" : fmt(" From now on it uses this machine's builds of {}.", join(others, ", "));
  }

  Importing& all_;
  control::Caller caller_;
  std::string project_;
  Imported result_;
  std::map<std::string, RunId> known_runs_;
  std::map<std::string, RunId> new_ids_;  ///< by token
  std::map<SweepKey, SweepId> sweeps_;
  std::map<SweepId, std::vector<RunId>> interrupted_;
  std::map<SweepId, fs::path> origins_;  ///< of the sweeps that have been met
  std::map<SweepId, SweepRecord> changed_sweeps_;
  std::set<SweepId> moved_sweeps_;
  // What is here, by where it came from and what it was there.
  std::map<std::pair<fs::path, std::string>, std::string> ids_;
  std::map<std::pair<fs::path, int64_t>, int64_t> submissions_;
  std::map<std::string, PluginBuild> builds_;
};

Task<Imported> Importing::import(std::vector<fs::path> folders, control::Caller caller) {
  while (std::exchange(is_busy_, true)) co_await runs_.changed.wait();
  const boost::scope::defer_guard make_way([this] {
    dependencies_.review_soon();
    is_busy_ = false;
    runs_.changed.notify();
  });
  Batch batch(*this, std::move(caller));
  co_return co_await batch.run(std::move(folders));
}

}  // namespace engine
