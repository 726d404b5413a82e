#pragma once

#include <memory>

#include "search/space.hpp"

namespace engine::search {

/// What a model is fitted to.
struct Sample {
  std::vector<Point> points;
  std::vector<double> targets;  ///< standardised
  std::vector<double> doubts;   ///< the variance of each, besides the noise that all have
};

/// What a model believes before it has seen anything.
struct Priors {
  double length = 0;           ///< along a dimension, for each square root of the rank
  double length_variance = 0;  ///< of its logarithm
  double list_stretch = 1;     ///< how much longer it is in an unordered list
  double noise = 0;
  double noise_variance = 0;  ///< of its logarithm
  double additive = 0;        ///< the variance of the parameters' separate effects, or 0 to leave them out
  double level = 0;           ///< the variance of the mean
  double bowl = 0;            ///< how much worse the edges of the space are than its middle
  int fitting_steps = 0;
};
/// A smooth function with next to no noise, whose minimum is wanted precisely.
inline constexpr Priors smooth{
    .length = 0.2, .length_variance = 3, .noise = 1e-4, .noise_variance = 16, .fitting_steps = 40};
/// The scores of real training, which are noisy and have plateaus.
inline constexpr Priors rugged{.length = 0.35,
                               .length_variance = 1.5,
                               .list_stretch = 1.7,
                               .noise = 0.02,
                               .noise_variance = 2,
                               .additive = 0.5,
                               .level = 1,
                               .bowl = 0.15,
                               .fitting_steps = 12};

/// A Matérn 5/2 kernel with a length for each dimension, an additive kernel with the same lengths, a linear trend, and
/// noise, all fitted to the sample.
class GaussianProcess {
 public:
  /// What the `earlier` models predict is a part of the trend. So each counts for as much as it turns out to explain.
  GaussianProcess(const Space& space, const Sample& sample, const Priors& priors,
                  std::vector<const GaussianProcess*> earlier = {});
  GaussianProcess(const GaussianProcess&) = delete;
  GaussianProcess& operator=(const GaussianProcess&) = delete;
  ~GaussianProcess();

  /// Takes these to have scored what it predicts, which makes them and their neighbours of less interest.
  void expect(const std::vector<Point>& pending);

  struct Belief {
    double mean = 0;
    double deviation = 0;
  };
  std::vector<Belief> predict(const std::vector<Point>& points) const;
  std::vector<double> means(const std::vector<Point>& points) const;

 private:
  // Eigen is slow to compile, so only one file sees it.
  class Posterior;
  std::unique_ptr<Posterior> posterior_;
};

}  // namespace engine::search
