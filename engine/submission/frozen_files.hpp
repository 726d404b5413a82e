#pragma once

#include <set>

#include "sweeps/sweeps.hpp"

// The supervisor's part in keeping a script's code and a sweep's data as they were submitted. The preflight job does
// the reading and the writing.
namespace engine {

bool runs_a_script(const RunSpec& spec, const Descriptions& descriptions);
void add_project_paths(const json::object& experiment, ProjectPaths& paths);

/// A folder's name that no other sweep has. "" if no plugin uses the engine's data, or there is no cache.
std::string new_data_pins(const Descriptions& descriptions, const Environment& environment);

/// Or `git clean` and `git stash -u` would delete runs that are under way.
void hide_from_git(const fs::path& runs_folder, unsigned umask);

/// Adds the files and folders that are kept for a submission, for release_kept.
void add_frozen_files(const Submitter& submitter, std::set<fs::path>& paths);

/// Lets runs of one frozen project hand their untouched copies on to the next, for as long as there is a next.
class SpareCopies final : public RunListener {
 public:
  SpareCopies(Loop& loop, const Runs& runs, const Sweeps& sweeps)
      : loop_(loop), runs_(runs), sweeps_(sweeps), soon_(loop) {}

  /// For what an earlier supervisor left. After the machine's crash, such copies may not be whole.
  Task<> discard(Submitter submitter);
  /// As the supervisor leaves.
  void discard_all() const;
  void on_moved(Run& run) override;

 private:
  void discard_unwanted();

  Loop& loop_;
  const Runs& runs_;
  const Sweeps& sweeps_;
  std::set<std::string> archives_;
  Alarm soon_;
};

}  // namespace engine
