#pragma once

#include <deque>

#include "search/targets.hpp"

namespace engine::search {

/// How much is to be hoped for from trying a point: the logarithm of the hypervolume that it is expected to add to the
/// Pareto front, times its chance of meeting the constraints. There is a Gaussian process for each objective and each
/// constraint. With one objective this is the log expected improvement (Ament et al., 2023).
class Acquisition {
 public:
  struct Style {
    Priors priors;
    Warp warp = Warp::compressed;
    double boldness = 1;  ///< widens what the models are unsure of
  };
  /// `history` must hold a score.
  Acquisition(const Space& space, const History& history, const std::vector<History>& earlier, const Style& style);

  std::vector<double> promise(const std::vector<Point>& points) const;
  /// The points that the models take for the best so far.
  const std::vector<Point>& front() const { return front_; }

 private:
  /// A part of the objectives' space that the front does not dominate.
  struct Box {
    std::vector<double> low;
    std::vector<double> high;
  };
  void find_front(const std::vector<Point>& candidates, const std::vector<double>& worst);
  void cut_out(const std::vector<double>& dominant);

  double boldness_;
  std::deque<GaussianProcess> earlier_;
  std::deque<GaussianProcess> objectives_;
  std::deque<GaussianProcess> constraints_;
  std::vector<double> limits_;
  std::vector<Point> front_;
  std::vector<Box> boxes_;
};

}  // namespace engine::search
