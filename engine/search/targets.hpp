#pragma once

#include "search/gaussian_process.hpp"
#include "search/sampler.hpp"

// From scores to what a model is fitted to.
namespace engine::search {

/// Makes the losses of points that trained for different lengths comparable. All start with their loss at the first
/// rung. Those that reached the next then trade those losses among themselves, by their order there, and so on to the
/// end. So a point gains nothing by having trained for longer, and its early score is overruled by its later ones.
void level_losses(History& history);

enum class Warp {
  compressed,  ///< the worse half, or one trial that blew up would flatten all the others
  ranked       ///< normal scores too, which tell the best apart however little they differ
};

/// Of the points that have that loss. A failed point is worse than any in the first.
Sample sample_of_loss(const History& history, size_t objective, Warp warp);

/// Of the points that have that excess. `limit` is given the target up to which the constraint holds.
Sample sample_of_excess(const History& history, size_t constraint, double& limit);

}  // namespace engine::search
