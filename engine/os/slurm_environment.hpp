#pragma once

#include "os/process.hpp"

namespace engine::slurm {

/// The submitter's environment, without what ties it to a job that the submitter is in.
Environment outside_any_job(Environment environment);

}  // namespace engine::slurm
