#pragma once

#include <map>

#include "home/config.hpp"
#include "runs/folders.hpp"
#include "runs/run.hpp"
#include "runs/storage.hpp"

namespace engine {

/// Keeps one Run for each id, the store in step with it, and its state within the table. It tells its listeners of each
/// change, and knows none of them.
class Runs {
 public:
  Runs(Loop& loop, Storage& storage, RunFolders& folders, const Config& config)
      : changed(loop), loop_(loop), storage_(storage), folders_(folders), config_(config) {}
  Runs(const Runs&) = delete;
  Runs& operator=(const Runs&) = delete;
  ~Runs();

  void add_listener(RunListener& listener) { listeners_.push_back(&listener); }
  template <class... Parameters, class... Arguments>
  void emit(void (RunListener::*event)(Parameters...), Arguments&&... arguments) {
    for (RunListener* listener : listeners_) (listener->*event)(arguments...);
  }

  /// Those that are queued, are running or still have a process or a job.
  const std::map<RunId, RunPtr>& active() const { return active_; }
  /// Null if there is no such run.
  Task<RunPtr> load(RunId id);
  /// `stored`, or the fresher record of the same run in memory.
  const RunRecord& freshest(const RunRecord& stored) const;

  /// A queued run with an id and a folder of its own. Nobody else knows of it until it is added.
  Task<RunPtr> create(RunSpec spec, std::shared_ptr<const Environment> environment, int64_t submission);
  /// Where the folder of such a run is made.
  fs::path parent_folder(const RunSpec& spec) const;
  void add(const RunPtr& run);
  void remove(const RunPtr& run);
  Task<> remove_folder(RunRecord record);
  /// Brings its experiment.toml up to date.
  Task<> write_experiment(const Run& run);

  /// Throws if the state table does not allow it.
  void move(const RunPtr& run, Transition transition, const AnyReason& reason, const std::string& message);
  void save(const RunPtr& run);
  /// For a change that no listener cares about.
  void store(const Run& run) { storage_.put(run.record); }
  void save_spec(const Run& run);
  [[nodiscard]] std::unique_lock<Store> one_commit() { return storage_.one_commit(); }
  /// Adds to the list of what happened to it.
  void note(const Run& run, const std::string& kind, const std::string& message);
  /// Of a queued run. It is shown, and not stored.
  void explain_wait(Run& run, Reason reason, const std::string& message);

  /// Notified whenever a run or a sweep has changed.
  Signal changed;
  int64_t last_id = 0;
  int64_t last_submission = 0;

 private:
  friend class Attempt;

  RunPtr find(RunId id) const;
  void track(const RunPtr& run);

  Loop& loop_;
  Storage& storage_;
  RunFolders& folders_;
  const Config& config_;
  std::vector<RunListener*> listeners_;
  std::map<RunId, RunPtr> active_;
  std::map<RunId, std::weak_ptr<Run>> in_use_;
  /// Loads that are waiting for the store. A save fills them in, since what they are reading is then out of date.
  std::multimap<RunId, RunPtr> loading_;
};

}  // namespace engine
