#pragma once

#include "supervisor/requests.hpp"
#include "supervisor/sweeps.hpp"

namespace engine {

/// Ranks a sweep that is not under way by the `monitor` and `mode` of `amended`, from its trials' stored metrics.
Task<> rerank(Request& request, SweepPtr sweep, std::shared_ptr<const Design> amended);

}  // namespace engine
