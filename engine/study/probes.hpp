#pragma once

#include "study/sweep_config.hpp"

namespace engine {

/// Points with which to check a sweep's keys before it starts. A combination may be invalid, but every listed value,
/// and each end of each range, must be valid in some combination.
class Probes {
 public:
  explicit Probes(const SweepConfig& config);

  /// Nothing once every value has passed. Throws the first refusal of a value that never does.
  std::optional<search::Point> next();
  void passed(const search::Point& point);
  void failed(std::exception_ptr refusal);

 private:
  search::Point point_with(size_t axis, double value);

  const search::Space& space_;
  std::vector<std::set<double>> unchecked_;  ///< by axis
  size_t axis_ = 0;                          ///< whose lowest unchecked value is being tried
  bool any_passed_ = false;
  int failures_ = 0;
  std::exception_ptr first_refusal_;
  search::Random random_;
};

}  // namespace engine
