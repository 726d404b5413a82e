#pragma once

#include "sweeps/sweeps.hpp"

namespace engine {

/// What a command's RUN arguments stand for.
struct Targets {
  std::vector<RunPtr> runs;
  std::vector<SweepPtr> sweeps;

  /// Or are waiting for something that will not come by itself.
  bool are_settled() const;
};

/// A run or a sweep.
struct Target {
  RunPtr run;
  SweepPtr sweep;

  std::string id() const;
  const std::string& name() const { return run ? run->record.name : sweep->record.name; }
  State state() const { return run ? run->record.state : sweep->record.state; }
  Prerequisites& prerequisites() const { return run ? run->record.prerequisites : sweep->record.prerequisites; }
};

/// How a name that several runs share is taken.
enum class Naming {
  newest,    ///< for looking: the one that is live, or else the newest
  one_live,  ///< for acting: the one that is live, or the newest if none is
  only       ///< for removing: there must be just one
};

/// Finds runs and sweeps by the ids and names that people type.
class Lookup {
 public:
  Lookup(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps)
      : loop_(loop), storage_(storage), runs_(runs), sweeps_(sweeps) {}

  /// A name is looked for in the project of each of `places` in turn. With none, it must be of just one project.
  Task<Targets> find(std::vector<std::string> names, Naming naming, std::vector<fs::path> places);
  Task<Target> find_one(std::string name, std::vector<fs::path> places);
  Task<std::optional<Target>> by_id(std::string id);
  /// The id of the latest to have completed that work, or "".
  Task<std::string> completed_as(std::string fingerprint);
  /// The run that `name` stands for or, for a sweep, the runs of its best point.
  Task<std::vector<RunPtr>> trained_runs(std::string name, std::vector<fs::path> places);
  /// The targets' runs and their sweeps' trials, as they stand now.
  Task<std::map<RunId, RunRecord>> records_of(const Targets& targets);

 private:
  Task<bool> add_by_id(const std::string& text, Targets& targets);
  Task<std::string> id_for_name(const std::string& name, Naming naming, const std::vector<fs::path>& places);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
};

/// The best point, as `engine best` begins it. Throws if there is none.
json::object winner_of(const Sweep& sweep);

}  // namespace engine
