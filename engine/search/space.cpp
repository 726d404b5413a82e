#include "search/space.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ranges>

#include "text/format.hpp"

namespace engine::search {
namespace {

double scaled(const Dimension& dimension, double value) {
  return dimension.log ? std::log(std::max(value, std::numeric_limits<double>::min())) : value;
}

double half_a_step_below(const Dimension& dimension, double value) {
  // That may be zero or less.
  return std::max(value - (dimension.step / 2), dimension.log ? dimension.low / 2 : -HUGE_VAL);
}

/// Each end has half a step beyond it, so that the end values are as likely as their neighbours.
std::pair<double, double> scaled_ends(const Dimension& dimension) {
  const double last = dimension.step > 0
                          ? dimension.low + (static_cast<double>(dimension.levels() - 1) * dimension.step)
                          : dimension.high;
  return {scaled(dimension, half_a_step_below(dimension, dimension.low)),
          scaled(dimension, last + (dimension.step / 2))};
}

}  // namespace

double uniform(Random& random) { return static_cast<double>(random() >> 11U) * 0x1p-53; }

Dimension Dimension::list(size_t size, bool is_ordered) {
  return {.high = static_cast<double>(size - 1), .step = 1, .is_ordered = is_ordered};
}

int64_t Dimension::levels() const { return step > 0 ? static_cast<int64_t>(((high - low) / step) + 1e-9) + 1 : 0; }

double Dimension::at_level(int64_t level) const {
  const double value = low + (static_cast<double>(level) * step);
  if (value == std::floor(value)) return value;
  // Three steps of 0.1 should read 0.3.
  const int decimals = std::max(0, 10 - static_cast<int>(std::floor(std::log10(step))));
  return std::strtod(fmt("{:.{}f}", value, decimals).c_str(), nullptr) + 0.0;
}

int64_t Dimension::level_of(double value) const {
  return std::clamp<int64_t>(std::llround((value - low) / step), 0, levels() - 1);
}

double Dimension::to_unit(double value) const {
  const auto [from, to] = scaled_ends(*this);
  return (scaled(*this, value) - from) / (to - from);
}

double Dimension::from_unit(double unit) const {
  const auto [from, to] = scaled_ends(*this);
  const double position = std::lerp(from, to, std::clamp(unit, 0.0, 1.0));
  const double value = log ? std::exp(position) : position;
  // Never the very ends of a real range: a dropout rate from 0 to 1 must not be 1.
  return step > 0 ? at_level(level_of(value))
                  : std::min(std::max(value, std::lerp(low, high, log ? 0 : 1e-9)), std::lerp(low, high, 1 - 1e-9));
}

double Dimension::unit_width(double value) const {
  return to_unit(value + (step / 2)) - to_unit(half_a_step_below(*this, value));
}

bool Dimension::contains(double value) const {
  return step > 0 ? value >= low - step && value <= high + step && at_level(level_of(value)) == value
                  : value >= low && value <= high;
}

bool Dimension::applies_in(const Point& point) const {
  return std::ranges::all_of(conditions, [&](const Condition& condition) {
    const double parent = point[condition.parent];
    const bool is_listed = parent >= 0 && parent < static_cast<double>(condition.allows.size());
    return is_listed && condition.allows[static_cast<size_t>(parent)];
  });
}

Point Space::random_point(Random& random) const {
  return point_of([&](size_t index) { return dimensions_[index].from_unit(uniform(random)); });
}

bool Space::contains(const Point& point) const {
  if (point.size() != rank()) return false;
  for (size_t index = 0; index < rank(); ++index) {
    const Dimension& dimension = dimensions_[index];
    if (dimension.applies_in(point) ? !dimension.contains(point[index]) : point[index] != absent) return false;
  }
  return true;
}

Point Space::nearest(const Point& point, Random& random) const {
  return point_of([&](size_t index) {
    const Dimension& dimension = dimensions_[index];
    const double value = point[index];
    if (dimension.contains(value)) return value;
    return dimension.from_unit(value == absent || value == unlisted ? uniform(random) : dimension.to_unit(value));
  });
}

bool Space::is_finite() const {
  return std::ranges::all_of(dimensions_, [](const Dimension& dimension) { return dimension.step > 0; });
}

int64_t Space::size(int64_t cap) const {
  Point start;
  return is_finite() ? completions(start, cap) : cap;
}

int64_t Space::completions(Point& start, int64_t cap) const {
  const size_t index = start.size();
  if (index == rank()) return 1;
  const Dimension& dimension = dimensions_[index];
  const bool applies = dimension.applies_in(start);
  const bool is_parent = std::ranges::any_of(dimensions_, [&](const Dimension& other) {
    return std::ranges::count(other.conditions, index, &Condition::parent) > 0;
  });
  const int64_t levels = applies ? std::min(dimension.levels(), cap) : 1;
  int64_t total = 0;
  for (int64_t level = 0; level < (is_parent ? levels : 1) && total < cap; ++level) {
    start.push_back(applies ? dimension.at_level(level) : absent);
    total += completions(start, cap) * (is_parent ? 1 : levels);
    start.pop_back();
  }
  return std::min(total, cap);
}

Point Space::first(const std::vector<Lead>& leads) const {
  return point_of([&](size_t index) {
    const auto lead = std::ranges::find(leads, index, &Lead::dimension);
    return dimensions_[index].at_level(lead == leads.end() ? 0 : lead->levels.front());
  });
}

Point Space::after(const Point& point, const std::vector<Lead>& leads) const {
  const auto is_lead = [&](size_t index) { return std::ranges::count(leads, index, &Lead::dimension) > 0; };
  for (size_t turning = rank(); turning-- > 0;) {
    if (point[turning] == absent || is_lead(turning)) continue;
    const int64_t next = dimensions_[turning].level_of(point[turning]) + 1;
    if (next == dimensions_[turning].levels()) continue;
    return point_of([&](size_t index) {
      return index < turning || is_lead(index) ? point[index]
                                               : dimensions_[index].at_level(index == turning ? next : 0);
    });
  }
  Point led = point;
  for (const auto& [dimension, levels] : leads | std::views::reverse) {
    const auto next = std::next(std::ranges::find(levels, dimensions_[dimension].level_of(point[dimension])));
    led[dimension] = dimensions_[dimension].at_level(next == levels.end() ? levels.front() : *next);
    if (next != levels.end()) break;
  }
  return point_of([&](size_t index) { return is_lead(index) ? led[index] : dimensions_[index].at_level(0); });
}

}  // namespace engine::search
