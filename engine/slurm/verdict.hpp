#pragma once

#include "launch/launcher.hpp"

namespace engine::slurm {

/// All that is known of a job that did not simply end.
struct Account {
  std::optional<std::string> state;  ///< Slurm's; nothing if it has no such job, or does not answer
  std::string words;                 ///< what srun printed
  bool was_queued = false;
  bool arrived = false;
  bool was_terminated = false;   ///< its node agent was sent SIGTERM
  bool was_interrupted = false;  ///< so its worker says, which Slurm may signal well before the node agent
  bool was_preempted = false;    ///< Slurm gives a time for that, whatever its state
  bool was_cut_off = false;      ///< one end gave up on the other
  bool left = false;             ///< its node agent saw the worker end
};

Intervention verdict_on(const Account& account);

/// Whether a job in that state holds nothing, and waits for nothing.
bool is_over(const std::string& state);

/// The last lines of what srun printed, without those that only say that it is waiting.
std::string slurms_words(const std::string& printed);

}  // namespace engine::slurm
