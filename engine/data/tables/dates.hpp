#pragma once

#include <optional>
#include <string_view>

namespace engine {

inline constexpr double seconds_in_a_day = 86400;

/// A cell as seconds since 1970 or, for a time of day alone, since midnight. A zone is passed over, since the hour that
/// the clock showed is what a model can use.
struct Moment {
  std::optional<double> day_first;
  std::optional<double> month_first;
  bool has_date = false;
  bool may_be_a_code = false;  ///< such as 10-10-20, or a version

  explicit operator bool() const { return day_first || month_first; }
  std::optional<double> seconds(bool is_day_first) const { return is_day_first ? day_first : month_first; }
};

Moment parse_moment(std::string_view cell);

}  // namespace engine
