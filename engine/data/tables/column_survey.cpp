#include "data/tables/column_survey.hpp"

#include <cmath>

#include "data/tables/numbers.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// As many as "1st", "2nd" or "30-39" would come to.
constexpr size_t few_categories = 20;
constexpr size_t most_categories = 10'000;

}  // namespace

void ColumnSurvey::look_at(const Record& row) {
  const std::string& cell = row.cells[index_];
  if (table_.is_missing(cell, true)) return;
  if (const auto value = table_.number(cell)) {
    ++numbers_;
    is_whole_ = is_whole_ && *value == std::floor(*value);
    return;
  }
  if (texts_++ == 0) first_text_ = fmt("{} holds {}", table_.place(row.line, index_), some_of({cell}));
  if (starts_like_a_number(cell)) ++lookalikes_;
  if (!declared_) times_.look_at(row);
  if (some_texts_.size() <= few_categories) some_texts_.insert(cell);
}

bool ColumnSurvey::holds_times(std::optional<bool> day_first) {
  const bool are_few = some_texts_.size() <= few_categories && 2 * std::ssize(some_texts_) <= texts_;
  if (are_few && !times_.is_beyond_doubt()) return false;
  return is_time_ = times_.holds_times(numbers_ + texts_, day_first);
}

void ColumnSurvey::require_numbers(const char* remedy) const {
  if (texts_ > 0) throw UsageError(fmt("{}, which is not a plain number. {}", first_text_, remedy));
}

bool ColumnSurvey::holds_numbers() const {
  if (declared_) return false;
  const bool mostly_numeric = numbers_ + lookalikes_ >= texts_ - lookalikes_;
  const bool seldom_repeats = some_texts_.size() > few_categories || 2 * std::ssize(some_texts_) > texts_;
  if (mostly_numeric && (numbers_ > 0 || seldom_repeats)) {
    require_numbers("Correct it, add it to data.missing, or name the column in data.categories or data.drop.");
  }
  return texts_ == 0;
}

void ColumnSurvey::learn_number(const Record& row) {
  const std::string& cell = row.cells[index_];
  const auto value = table_.is_missing(cell, true) ? std::nullopt
                     : is_time_                    ? times_.seconds(cell)
                                                   : table_.number(cell);
  if (!value) return;
  if (is_time_) times_.learn(*value);
  // Welford's method, which keeps its precision when the mean is large.
  const double distance = *value - mean_;
  mean_ += distance / static_cast<double>(++learnt_);
  squares_ += distance * (*value - mean_);
}

void ColumnSurvey::learn_category(const Record& row) {
  const std::string& cell = row.cells[index_];
  ++counts_[table_.is_missing(cell, false) ? "" : cell];
  if (counts_.size() > most_categories) {
    throw UsageError(
        fmt("{}: the column '{}' has over {} different values, which is too many to be categories. If it "
            "is an id or free text, add it to data.drop.",
            table_.path(), name(), most_categories));
  }
}

Column ColumnSurvey::as_numbers(bool scaled) const {
  const double deviation = std::sqrt(squares_ / static_cast<double>(std::max<int64_t>(learnt_, 1)));
  if (!std::isfinite(deviation))
    throw UsageError(fmt("{}: the column '{}' holds numbers that are too large.", table_.path(), name()));
  // Seconds since 1970 would be too large for a model, and too fine for a float.
  const bool is_scaled = scaled || is_time_;
  const double unit = is_time_ ? seconds_in_a_day : 1;
  Column column{name(), {}, mean_, is_scaled ? mean_ : 0, is_scaled && deviation > 0 ? deviation : unit};
  if (is_time_) times_.describe(column);
  return column;
}

std::vector<std::string> ColumnSurvey::categories(Decoding& decoding) const {
  std::map<std::pair<std::string, std::string>, std::string> chosen;
  std::vector<std::string> merged;
  for (const auto& [text, count] : counts_) {
    // "a" and "A" are different letters to a model that reads them.
    const bool keeps_case = declared_ || (text.size() == 1 && texts_ > 0);
    const auto [entry, is_new] = chosen.emplace(std::pair(Names::loosely(text), keeps_case ? text : ""), text);
    if (is_new) continue;
    if (merged.empty()) merged = {entry->second, text};
    if (count > counts_.at(entry->second)) entry->second = text;
  }
  if (!merged.empty() && texts_ > 0) {
    decoding.warn(
        fmt("{}: in the column '{}', spellings such as {} are taken as one. Name it in data.categories to "
            "keep them apart.",
            table_.path(), name(), some_of(merged)));
  }
  std::vector<std::string> names;
  names.reserve(chosen.size());
  for (const auto& [key, text] : chosen) names.push_back(texts_ > 0 || declared_ ? text : key.first);
  if (texts_ == 0)
    std::ranges::stable_sort(names, {},
                             [&](const std::string& text) { return table_.number(text).value_or(-HUGE_VAL); });
  return names;
}

}  // namespace engine
