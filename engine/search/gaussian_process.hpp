#pragma once

#include <memory>

#include "search/sampler.hpp"

namespace engine::search {

/// A model of the loss: a Matérn 5/2 kernel with a length for each dimension, and noise, all fitted to the history.
/// It predicts on a scale of its own, which keeps the losses' order.
class GaussianProcess {
 public:
  /// `history` must hold a score. A failed point counts as the worst, and a pending one as what the rest predict.
  GaussianProcess(const Space& space, const std::vector<Observation>& history);
  GaussianProcess(const GaussianProcess&) = delete;
  GaussianProcess& operator=(const GaussianProcess&) = delete;
  ~GaussianProcess();

  struct Belief {
    double mean = 0;
    double deviation = 0;
  };
  std::vector<Belief> predict(const std::vector<Point>& points) const;

  /// The lowest mean at any point of the history.
  double lowest() const;

 private:
  // Eigen is slow to compile, so only one file sees it.
  class Posterior;
  std::unique_ptr<Posterior> posterior_;
};

}  // namespace engine::search
