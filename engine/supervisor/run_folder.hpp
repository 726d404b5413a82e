#pragma once

#include "supervisor/runs.hpp"

namespace engine {

/// Where a run's folder is made.
fs::path runs_folder(const Supervisor& supervisor, const RunSpec& spec);
/// The supervisor's own umask is private, so the submitter's is applied afterwards. False if it was there already.
bool make_folder(const fs::path& path, unsigned umask);
/// One that no other folder has.
std::string random_word();

/// A queued run with an id and a folder of its own. Nobody else knows of it until it is added to Runs.
Task<RunPtr> create_run(Supervisor& supervisor, RunSpec spec, std::shared_ptr<const Environment> environment,
                        int64_t submission);

/// These block, so they belong on the pool. A folder that is no longer the run's own is left alone.
void write_experiment(const RunRecord& record, const RunSpec& spec);
void remove_folder(const RunRecord& record);
void remove_checkpoints(const RunRecord& record);

}  // namespace engine
