#pragma once

#include "data/tables/time_survey.hpp"

namespace engine {

/// What one column of a table holds. Whether that is numbers or text goes by all rows, and the rest by those learnt
/// from.
class ColumnSurvey {
 public:
  /// One that is `declared` in data.categories is text, whatever it looks like, and keeps its letter case.
  ColumnSurvey(const Table& table, size_t index, bool declared) : table_(table), index_(index), declared_(declared) {}

  /// The first pass.
  void look_at(const Record& row);
  bool is_empty() const { return !declared_ && numbers_ + texts_ == 0; }
  bool is_whole() const { return is_whole_; }
  /// Throws if it is a mixture, or only looks like numbers.
  bool holds_numbers() const;
  /// Those are then learnt as numbers. Throws if it is a mixture, or ambiguous.
  bool holds_times(std::optional<bool> day_first);
  /// Throws unless every value is a number.
  void require_numbers(const char* remedy) const;

  /// The second pass.
  void learn_number(const Record& row);
  void learn_category(const Record& row);

  Column as_numbers(bool scaled) const;
  /// In order. Spellings that differ only in letter case are one, with a warning.
  std::vector<std::string> categories(Decoding& decoding) const;

  size_t index() const { return index_; }
  const std::string& name() const { return table_.columns()[index_]; }

 private:
  const Table& table_;
  size_t index_;
  bool declared_;

  int64_t numbers_ = 0;
  int64_t texts_ = 0;
  int64_t lookalikes_ = 0;
  bool is_whole_ = true;
  std::set<std::string> some_texts_;
  std::string first_text_;  ///< with its place

  TimeSurvey times_{table_, index_};
  bool is_time_ = false;

  int64_t learnt_ = 0;
  double mean_ = 0;
  double squares_ = 0;
  std::map<std::string, int64_t> counts_;
};

}  // namespace engine
