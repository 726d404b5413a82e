#include "study/noise.hpp"

#include <boost/math/distributions/students_t.hpp>

#include "study/leaderboard.hpp"

namespace engine {
namespace {

constexpr size_t fewest_reports = 6;

/// Half of the 95% confidence interval of the mean difference. Repeats are paired, as they share their seeds or folds.
double paired_margin(const PointResult& one, const PointResult& other) {
  const auto count = static_cast<double>(one.counted.size());
  double squares = 0;
  for (size_t index = 0; index < one.counted.size(); ++index) {
    const double gap = other.trials.at(other.counted[index]).loss - one.trials.at(one.counted[index]).loss;
    squares += std::pow(gap - (other.mean - one.mean), 2);
  }
  return boost::math::quantile(boost::math::students_t(count - 1), 0.975) * std::sqrt(squares / (count - 1) / count);
}

/// The standard deviation of a curve about its own trend, in its later half; or NaN for a short one.
double jitter_of(const std::vector<EpochRecord>& curve, const std::string& monitor) {
  std::vector<double> values;
  for (const EpochRecord& report : curve) {
    const double value = number_of(member(report.metrics, monitor));
    if (report.fit == curve.back().fit && std::isfinite(value)) values.push_back(value);
  }
  if (values.size() < fewest_reports) return NAN;
  // A second difference has no trend, and six times the variance. The median passes over a drop in the rate.
  std::vector<double> bends;
  for (size_t at = values.size() / 2; at < values.size(); ++at)
    bends.push_back(std::abs(values[at] - (2 * values[at - 1]) + values[at - 2]));
  std::ranges::sort(bends);
  return bends[bends.size() / 2] / (0.6745 * std::sqrt(6.0));
}

}  // namespace

std::vector<RunId> finalists(const SweepConfig& config, const Study& study) {
  std::vector<RunId> runs;
  for (const int64_t number : study.leaders(2)) {
    const PointResult& entry = study.entries().at(number);
    if (entry.status == TrialStatus::completed) runs.push_back(entry.counted.front());
  }
  return runs.size() == 2 && config.settings().goals.objectives.empty() ? runs : std::vector<RunId>();
}

json::value public_noise(const SweepConfig& config, const Study& study,
                         const std::vector<std::vector<EpochRecord>>& curves) {
  if (finalists(config, study).empty()) return nullptr;
  const std::vector<int64_t> numbers = study.leaders(2);
  const PointResult& winner = study.entries().at(numbers[0]);
  const PointResult& second = study.entries().at(numbers[1]);
  const bool has_repeats = config.settings().repeats > 1;
  const double gap = second.mean - winner.mean;
  double margin = has_repeats ? paired_margin(winner, second)
                              : 1.96 * std::hypot(jitter_of(curves.at(0), study.monitor()),
                                                  jitter_of(curves.at(1), study.monitor()));
  if (std::isnan(margin) && gap > 0) return nullptr;
  margin = std::fmax(margin, 0.0);
  return {{"runner_up", public_point(config, study, numbers[1])},
          {"gap", gap},
          {"margin", margin},
          {"from", has_repeats ? "repeats" : "curves"},
          {"within", gap <= margin}};
}

}  // namespace engine
