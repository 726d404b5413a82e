#pragma once

#include "search/sampler.hpp"

namespace engine::search {

/// Each dimension's share of the loss's variance, its interactions included. The shares add up to 1. Empty if the
/// scores are too few to tell, or all the same.
std::vector<double> importance(const Space& space, std::vector<Observation> history, uint64_t seed);

}  // namespace engine::search
