#include "study/probes.hpp"

namespace engine {
namespace {

constexpr int tries = 32;

}  // namespace

Probes::Probes(const SweepConfig& config) : space_(config.space()), random_(config.settings().seed) {
  for (const Axis& axis : config.axes()) {
    const search::Dimension& range = axis.dimension;
    auto& values = unchecked_.emplace_back();
    for (size_t index = 0; index < axis.values.size(); ++index) values.insert(static_cast<double>(index));
    values.insert({range.low, range.step > 0 ? range.at_level(range.levels() - 1) : range.high});
  }
}

std::optional<search::Point> Probes::next() {
  while (axis_ < unchecked_.size() && unchecked_[axis_].empty()) ++axis_;
  if (axis_ == unchecked_.size()) return any_passed_ ? std::nullopt : std::optional(search::Point());
  double value = *unchecked_[axis_].begin();
  // The very ends of a real range are never drawn, so they may lie outside an open interval.
  const search::Dimension& dimension = space_[axis_];
  if (failures_ > 0 && dimension.step == 0) value = dimension.from_unit(dimension.to_unit(value));
  return point_with(axis_, value);
}

search::Point Probes::point_with(size_t axis, double value) {
  std::map<size_t, double> fixed{{axis, value}};
  for (size_t index = axis + 1; index-- > 0;) {
    if (!fixed.contains(index)) continue;
    for (const search::Condition& condition : space_[index].conditions) {
      size_t allowed = failures_ == 0 ? 0 : random_() % condition.allows.size();
      while (!condition.allows[allowed]) allowed = (allowed + 1) % condition.allows.size();
      fixed[condition.parent] = static_cast<double>(allowed);
    }
  }
  return space_.point_of([&](size_t index) {
    if (fixed.contains(index)) return fixed.at(index);
    // As many values at once as can be, until something is wrong.
    if (failures_ > 0) return space_[index].from_unit(search::uniform(random_));
    return unchecked_[index].empty() ? space_[index].from_unit(0) : *unchecked_[index].begin();
  });
}

void Probes::passed(const search::Point& point) {
  if (axis_ < unchecked_.size()) unchecked_[axis_].erase(unchecked_[axis_].begin());
  for (size_t index = 0; index < point.size(); ++index) unchecked_[index].erase(point[index]);
  any_passed_ = true;
  failures_ = 0;
}

void Probes::failed(std::exception_ptr refusal) {
  if (failures_++ == 0) first_refusal_ = std::move(refusal);
  if (failures_ == tries) std::rethrow_exception(first_refusal_);
}

}  // namespace engine
