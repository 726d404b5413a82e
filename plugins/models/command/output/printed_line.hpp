#pragma once

#include <map>
#include <vector>

#include "regex.hpp"

namespace command {

/// Without the codes that colour it or move the cursor.
std::string without_escapes(std::string_view text);

/// A line in which every number is plain digits. One that was not, such as tensor(0.9), 9.5e-05, 1,250.5, -3 or nan,
/// has a stand-in. So whatever part of a number a pattern takes, the whole of it is read.
class PrintedLine {
 public:
  static PrintedLine with_plain_numbers(std::string_view text);
  /// For a pattern that spells out what the stand-ins hide.
  static PrintedLine as_it_is(std::string_view text) { return PrintedLine(std::string(text)); }

  const std::string& text() const { return text_; }

  struct Number {
    std::optional<double> value;
    size_t begin = 0;
    bool is_ambiguous = false;  ///< it has digits, but could mean several things, as 1,250 could
  };
  /// The number in which a match's group begins.
  Number number_at(Regex::Span group, size_t match_end) const;

 private:
  explicit PrintedLine(std::string text) : text_(std::move(text)) {}

  std::string text_;
  std::map<size_t, double> stand_ins_;  ///< by where each begins
};

}  // namespace command
