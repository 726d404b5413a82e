#pragma once

#include "supervisor/runs.hpp"

namespace engine {

/// A queued run with an id and a folder of its own. Nobody else knows of it until it is added to Runs.
Task<RunPtr> create_run(Supervisor& supervisor, RunSpec spec, std::shared_ptr<const Environment> environment,
                        int64_t submission);

/// These block, so they belong on the pool. A folder that is no longer the run's own is left alone.
void write_experiment(const RunRecord& record, const RunSpec& spec);
void remove_folder(const RunRecord& record);
void remove_checkpoints(const RunRecord& record);

}  // namespace engine
