#pragma once

#include "slurm/placement.hpp"

namespace engine {

/// One run's job, from its submission until it is over.
struct SlurmPlacement::SubmittedJob {
  SubmittedJob(Loop& loop, RunPtr its_run) : run(std::move(its_run)), time_to_leave(loop) {}

  RunPtr run;
  Grant grant;  ///< filled in as it becomes known
  Alarm time_to_leave;
  bool has_arrived = false;
  bool is_withdrawn = false;
};

}  // namespace engine
