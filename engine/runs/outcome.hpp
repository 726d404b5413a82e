#pragma once

#include <optional>
#include <string>

#include "launch/launcher.hpp"

namespace engine {

/// Where an attempt leaves its run.
struct AttemptOutcome {
  Transition transition = Transition::fail;
  AnyReason reason;
  std::string message;
  bool ran_out = false;  ///< of memory: whether that is final is still to be decided
  bool uses_a_retry = false;
};

/// All that is known once a worker's process is gone.
struct ExitReport {
  std::optional<wire::Ended> ended;
  std::optional<StopCause> stop_cause;
  std::string killed_because;  ///< a sentence, if the supervisor killed it
  std::string death;           ///< how the process ended, as a clause
  int retries_left = 0;
  Intervention intervention = Intervention::none;
  bool is_unseen = false;
  bool never_began = false;
  bool carries_on = true;  ///< false if the machine has restarted since, or the engine was ended on purpose
};

/// "was killed by SIGSEGV (Segmentation fault). Its last lines: ...".
std::string describe_death(const Exit& exit, const std::string& last_lines);

/// For what was under way when a supervisor ended, and does not carry on by itself.
inline constexpr const char* was_interrupted =
    "The supervisor ended while this was under way. `engine resume --all` continues it.";

AttemptOutcome judge(const ExitReport& report);

/// Whether it goes back to the queue for a reason that could recur for ever.
bool is_setback(const AttemptOutcome& outcome);
/// `in_a_row` counts those with no progress between them, and this one.
AttemptOutcome after_setback(const AttemptOutcome& outcome, int in_a_row, bool saves);

}  // namespace engine
