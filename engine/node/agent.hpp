#pragma once

namespace engine {

/// The first process of a Slurm job. It starts one worker and passes its messages over standard input and output,
/// samples its memory, and ends it if the supervisor falls silent. Gives the job's exit status.
int run_node_agent();

}  // namespace engine
