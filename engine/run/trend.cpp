#include "run/trend.hpp"

#include <algorithm>

namespace engine {
namespace {

constexpr size_t window_size = 8;
constexpr int readings_per_coarser = 4;
// Each stretch of the window must climb by this much of the whole window's rate.
constexpr double steadiness = 0.3;

double slope(const Trend::Reading& from, const Trend::Reading& to) {
  return (to.value - from.value) / static_cast<double>(to.step - from.step);
}

}  // namespace

void Trend::add(const Reading& reading) {
  Reading next = reading;
  for (size_t index = 0;; ++index) {
    Scale& scale = index < scales_.size() ? scales_[index] : scales_.emplace_back();
    scale.window.push_back(next);
    if (scale.window.size() > window_size) scale.window.pop_front();
    scale.climbs = climbs(scale);
    if (scale.gathered++ == 0 || next.value < scale.lowest.value) scale.lowest = next;
    if (scale.gathered < readings_per_coarser) return;
    scale.gathered = 0;
    next = scale.lowest;
  }
}

bool Trend::climbs(const Scale& scale) const {
  const auto& window = scale.window;
  const Reading& first = window.front();
  const double rise = window.back().value - first.value;
  // Once it has been seen, a climb stands for as long as it goes on at all.
  if (scale.climbs) return rise > 0 && window.back().value - window[window_size / 2].value > steadiness * rise / 2;
  if (window.size() < window_size || rise < std::max(least_rise_, least_share_ * first.value)) return false;
  if (window.back().neighbours > first.neighbours) return false;
  const double least = steadiness * slope(first, window.back());
  return std::ranges::adjacent_find(window, [&](const Reading& a, const Reading& b) { return slope(a, b) < least; }) ==
         window.end();
}

std::optional<Trend::Climb> Trend::climb() const {
  const auto scale = std::ranges::find_if(scales_, &Scale::climbs);
  if (scale == scales_.end()) return std::nullopt;
  const Reading& from = scale->window.front();
  const Reading& to = scale->window.back();
  return Climb{slope(from, to), (to.value - from.value) / (to.seconds - from.seconds),
               scales_.front().window.back().value};
}

}  // namespace engine
