#pragma once

#include <set>

#include "run/record.hpp"
#include "store/sqlite.hpp"

namespace engine {

struct RunFilter {
  std::optional<State> state;
  std::optional<std::string> tag;
  int64_t most_ended = -1;  ///< how many of the latest ended runs; -1 for all
  std::optional<std::string> project;
};

/// A run or a sweep, and where it came from.
struct Namesake {
  std::string id;  ///< "12" or "s3"
  State state = State::queued;
  std::string directory;  ///< in which it was submitted
  std::string file;       ///< as it was named there
};

/// All that the engine stores, as records. Every call blocks, so only the Store's thread uses it.
class Database {
 public:
  explicit Database(const std::string& file);
  /// One whose schema is up to date.
  explicit Database(Sqlite sqlite) : sqlite_(std::move(sqlite)) {}

  void transaction(const std::function<void()>& body) { sqlite_.transaction(body); }

  void rehearse(const std::function<void()>& body) { sqlite_.rehearse(body); }

  /// Throws if damage has been met.
  void require_sound() const { sqlite_.require_sound(); }

  /// For curves.hpp, finding.hpp and holdings.hpp.
  Sqlite& sqlite() { return sqlite_; }

  /// Ids are never used twice, even after `engine rm`.
  int64_t counter(const std::string& name);

  void put(const RunRecord& run);
  void put(RunId run, const RunSpec& spec);
  void put(RunId run, const EpochRecord& epoch);
  void put(RunId run, const RunEvent& event);
  void replace_epochs(RunId run, const std::vector<EpochRecord>& epochs);
  void remove(RunId run);

  std::optional<RunRecord> run(RunId id);
  RunSpec spec(RunId id);
  std::vector<EpochRecord> epochs(RunId id);
  std::vector<RunEvent> events(RunId id);
  /// By id.
  std::vector<RunRecord> runs(const RunFilter& filter);
  int64_t count(const RunFilter& filter);
  std::vector<RunRecord> trials(SweepId id);
  /// Runs and sweeps, oldest first. Trials aside: their name is their sweep's.
  std::vector<Namesake> named(const std::string& name);
  std::vector<std::string> recent_names();
  /// Those that a supervisor left queued, running, or with a process.
  std::vector<RunRecord> unsettled_runs();
  /// The latest run or sweep that has done that work: "12", "s3" or "".
  std::string completed_as(const std::string& fingerprint);
  std::map<std::string, RunId> runs_by_token();
  /// By "12" or "s3", the settings of those that may read from another run's folder, as JSON.
  std::map<std::string, std::string> models_that_name_outputs();

  void put(const SweepRecord& sweep);
  void put(SweepId sweep, const SweepSpec& spec);
  void remove(SweepId sweep);
  std::optional<SweepRecord> sweep(SweepId id);
  SweepSpec spec(SweepId id);
  std::vector<SweepRecord> sweeps_in(State state);

  /// Whether any run's or sweep's specification holds that text, such as a plugin's hash.
  bool mentions(const std::string& text);

  void put_footprint(const std::string& key, const KnownFootprint& footprint);
  std::map<std::string, KnownFootprint> footprints();

  void set_disabled(const std::string& device, bool disabled);
  std::set<std::string> disabled_devices();

 private:
  template <class Record>
  std::vector<Record> records(const std::string& sql, const std::vector<Sqlite::Value>& values);
  void raise_counter(const char* name, int64_t value);

  Sqlite sqlite_;
};

}  // namespace engine
