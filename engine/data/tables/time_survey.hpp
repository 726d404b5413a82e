#pragma once

#include <cmath>

#include "data/tables/dates.hpp"
#include "data/tables/table.hpp"

namespace engine {

/// Whether the cells of a column that are not numbers are dates or times, and what features they make.
class TimeSurvey {
 public:
  TimeSurvey(const Table& table, size_t index) : table_(table), index_(index) {}

  void look_at(const Record& row);
  bool is_beyond_doubt() const { return others_ == 0 && !may_be_codes_; }
  /// Of `cells` that are not missing. Throws if only most are, or if the day cannot be told from the month.
  bool holds_times(int64_t cells, std::optional<bool> day_first);

  /// Once that is settled.
  std::optional<double> seconds(const std::string& cell) const { return parse_moment(cell).seconds(day_first_); }
  /// Of a training row.
  void learn(double seconds);
  void describe(Column& column) const;

 private:
  const Table& table_;
  size_t index_;
  int64_t moments_ = 0;
  int64_t others_ = 0;
  bool has_dates_ = false;
  bool may_be_codes_ = false;
  bool day_first_ = false;
  // The first cell of each kind, with its place.
  std::string other_;
  std::string either_way_;
  std::string only_day_first_;
  std::string only_month_first_;

  double earliest_ = HUGE_VAL;
  double latest_ = -HUGE_VAL;
  std::set<double> times_of_day_;  ///< up to two, as of the next
  std::set<double> weekdays_;
};

}  // namespace engine
