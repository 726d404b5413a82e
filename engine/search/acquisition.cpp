#include "search/acquisition.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace engine::search {
namespace {

using Belief = GaussianProcess::Belief;

// Of a longer front, this many points are taken, evenly. The boxes grow with a power of it.
constexpr size_t longest_front = 24;
constexpr size_t most_boxes = 48;

double log_density(double z) { return (-z * z / 2) - (std::log(2 * std::numbers::pi) / 2); }

/// Far from any hope of improvement the plain formula is zero, which would leave nothing to climb.
double log_expected_improvement(const Belief& belief, double lowest) {
  const double z = (lowest - belief.mean) / belief.deviation;
  if (z < -25) return std::log(belief.deviation) + log_density(z) - (2 * std::log(-z));
  return std::log(belief.deviation * (std::exp(log_density(z)) + (z * std::erfc(-z / std::numbers::sqrt2) / 2)));
}

/// The length of [low, high] that lies above the value.
double log_expected_length(const Belief& belief, double low, double high) {
  const double whole = log_expected_improvement(belief, high);
  return std::isinf(low)
             ? whole
             : whole + std::log(std::max(-std::expm1(log_expected_improvement(belief, low) - whole), 1e-12));
}

double log_chance_below(const Belief& belief, double limit) {
  const double z = (limit - belief.mean) / belief.deviation;
  return z < -25 ? log_density(z) - std::log(-z) : std::log(std::erfc(-z / std::numbers::sqrt2) / 2);
}

}  // namespace

Acquisition::Acquisition(const Space& space, const History& history, const std::vector<History>& earlier,
                         const Style& style)
    : boldness_(style.boldness) {
  std::vector<const GaussianProcess*> teachers;
  teachers.reserve(earlier.size());
  for (const History& one : earlier)
    teachers.push_back(&earlier_.emplace_back(space, sample_of_loss(one, 0, Warp::ranked), rugged));
  std::vector<Point> pending;
  std::vector<Point> feasible;
  for (const Observation& one : history) {
    if (one.kind == Observation::Kind::pending) pending.push_back(one.point);
    if (one.kind == Observation::Kind::scored && one.scores.is_feasible()) feasible.push_back(one.point);
  }

  const Scores& some = std::ranges::find(history, Observation::Kind::scored, &Observation::kind)->scores;
  std::vector<double> worst;
  for (size_t index = 0; index < some.losses.size(); ++index) {
    // Ranks would distort the rate at which one objective is traded for another.
    const Sample sample = sample_of_loss(history, index, some.losses.size() > 1 ? Warp::compressed : style.warp);
    if (!sample.points.empty()) {
      objectives_.emplace_back(space, sample, style.priors, std::exchange(teachers, {})).expect(pending);
      // Nobody wants one of the worst models, however small or fast it is.
      const auto [lowest, highest] = std::ranges::minmax(sample.targets);
      worst.push_back(std::lerp(lowest, highest, index == 0 ? 0.75 : 1));
    }
  }
  for (size_t index = 0; index < some.excesses.size(); ++index) {
    double limit = 0;
    const Sample sample = sample_of_excess(history, index, limit);
    if (sample.points.empty()) continue;
    constraints_.emplace_back(space, sample, style.priors).expect(pending);
    limits_.push_back(limit);
  }
  // Until a point has met the constraints, they are all that matters.
  if (feasible.empty()) return;
  for (const Point& point : pending) {
    bool may_hold = true;
    for (size_t index = 0; index < limits_.size(); ++index)
      may_hold = may_hold && constraints_[index].means({point}).front() <= limits_[index];
    if (may_hold) feasible.push_back(point);
  }
  find_front(feasible, worst);
}

void Acquisition::find_front(const std::vector<Point>& candidates, const std::vector<double>& worst) {
  std::vector<std::pair<std::vector<double>, size_t>> believed(candidates.size());
  for (const GaussianProcess& model : objectives_) {
    const std::vector<double> means = model.means(candidates);
    for (size_t at = 0; at < means.size(); ++at) {
      believed[at].first.push_back(means[at]);
      believed[at].second = at;
    }
  }
  std::ranges::sort(believed);
  std::vector<Scores> best;
  for (auto& [losses, at] : believed) {
    Scores scores{std::move(losses)};
    if (std::ranges::any_of(best, [&](const Scores& one) { return one == scores || dominates(one, scores); })) continue;
    best.push_back(std::move(scores));
    front_.push_back(candidates[at]);
  }

  Box whole{std::vector(worst.size(), -HUGE_VAL), worst};
  for (size_t index = 0; index < worst.size(); ++index)
    whole.high[index] = std::max(worst[index], best.front().losses[index]) + 0.1;
  boxes_ = {whole};
  const size_t taken = std::min(best.size(), longest_front);
  for (size_t at = 0; at < taken; ++at) cut_out(best[at * (best.size() - 1) / std::max<size_t>(taken - 1, 1)].losses);
}

void Acquisition::cut_out(const std::vector<double>& dominant) {
  std::vector<Box> left;
  for (Box& box : boxes_) {
    if (!std::ranges::equal(dominant, box.high, std::less{})) {
      left.push_back(std::move(box));
      continue;
    }
    for (size_t index = 0; index < dominant.size(); ++index) {
      if (dominant[index] <= box.low[index]) continue;
      left.push_back(box);
      left.back().high[index] = box.low[index] = dominant[index];
    }
  }
  // The targets are standardised, so little lies below this.
  const auto volume = [](const Box& box) {
    double product = 1;
    for (size_t index = 0; index < box.low.size(); ++index) product *= std::min(box.high[index] - box.low[index], 2.0);
    return product;
  };
  std::ranges::stable_sort(left, std::greater{}, volume);
  left.resize(std::min(left.size(), most_boxes));
  boxes_ = std::move(left);
}

std::vector<double> Acquisition::promise(const std::vector<Point>& points) const {
  std::vector<double> logs(points.size());
  for (size_t index = 0; index < limits_.size(); ++index) {
    const auto beliefs = constraints_[index].predict(points);
    for (size_t at = 0; at < points.size(); ++at) logs[at] += log_chance_below(beliefs[at], limits_[index]);
  }
  if (boxes_.empty()) return logs;
  std::vector<std::vector<double>> parts(points.size(), std::vector<double>(boxes_.size()));
  for (size_t index = 0; index < objectives_.size(); ++index) {
    const auto beliefs = objectives_[index].predict(points);
    for (size_t at = 0; at < points.size(); ++at) {
      const Belief belief{beliefs[at].mean, beliefs[at].deviation * boldness_};
      for (size_t box = 0; box < boxes_.size(); ++box)
        parts[at][box] += log_expected_length(belief, boxes_[box].low[index], boxes_[box].high[index]);
    }
  }
  for (size_t at = 0; at < points.size(); ++at) {
    const double highest = std::ranges::max(parts[at]);
    double sum = 0;
    for (const double part : parts[at]) sum += std::exp(part - highest);
    logs[at] += highest + std::log(sum);
  }
  return logs;
}

}  // namespace engine::search
