#include "data/tables/time_survey.hpp"

#include "data/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr double week = 7 * seconds_in_a_day;
constexpr double year = 365.2425 * seconds_in_a_day;

}  // namespace

void TimeSurvey::look_at(const Record& row) {
  // Parsing is slow, and most columns of text soon show that they are not dates.
  if (others_ > moments_ + 50) return;
  const std::string& cell = row.cells[index_];
  const Moment moment = parse_moment(cell);
  ++(moment ? moments_ : others_);
  has_dates_ = has_dates_ || (moment && moment.has_date);
  may_be_codes_ = may_be_codes_ || moment.may_be_a_code;
  if (moment && moment.day_first == moment.month_first) return;
  std::string& first = !moment               ? other_
                       : !moment.month_first ? only_day_first_
                       : !moment.day_first   ? only_month_first_
                                             : either_way_;
  if (first.empty()) first = fmt("{} holds {}", table_.place(row.line, index_), some_of({cell}));
}

bool TimeSurvey::holds_times(int64_t cells, std::optional<bool> day_first) {
  if (2 * moments_ <= cells) return false;
  if (others_ > 0) {
    throw UsageError(
        fmt("{}, which is not a date or a time, as most others are. Correct it, add it to data.missing, or "
            "name the column in data.categories or data.drop.",
            other_));
  }
  if (moments_ < cells) return false;
  if (!only_day_first_.empty() && !only_month_first_.empty()) {
    throw UsageError(fmt("{}, with the day first, and {}, with the month first. Write them alike, as in 2024-01-31.",
                         only_day_first_, only_month_first_));
  }
  const bool is_shown = !only_day_first_.empty() || !only_month_first_.empty();
  if (!is_shown && !day_first && !either_way_.empty()) {
    throw DataError("data.day_first", fmt("{}, and no row tells the day from the month. Set data.day_first = true or "
                                          "false or, if these are not dates, name the column in data.categories.",
                                          either_way_));
  }
  day_first_ = is_shown ? !only_day_first_.empty() : day_first.value_or(false);
  return true;
}

void TimeSurvey::learn(double seconds) {
  earliest_ = std::min(earliest_, seconds);
  latest_ = std::max(latest_, seconds);
  const double day = std::floor(seconds / seconds_in_a_day);
  if (times_of_day_.size() < 2) times_of_day_.insert(seconds - (day * seconds_in_a_day));
  if (weekdays_.size() < 2) weekdays_.insert(day - (7 * std::floor(day / 7)));
}

void TimeSurvey::describe(Column& column) const {
  column.is_time = true;
  column.day_first = day_first_;
  // A cycle that the training rows have not been round would only mislead beyond them.
  const double span = latest_ - earliest_;
  if (times_of_day_.size() > 1 && (!has_dates_ || span >= seconds_in_a_day)) column.periods.push_back(seconds_in_a_day);
  if (weekdays_.size() > 1 && span >= week) column.periods.push_back(week);
  if (span >= year - (31 * seconds_in_a_day)) column.periods.push_back(year);
}

}  // namespace engine
