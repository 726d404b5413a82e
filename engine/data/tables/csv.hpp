#pragma once

#include <string>
#include <vector>

namespace engine {

struct Record {
  int64_t line = 0;  ///< where it starts, from 1
  std::vector<std::string> cells;
  std::string_view problem;  ///< with its quotes, or its size
  bool starts_quoted = false;

  /// Without the empty cells at its end.
  size_t filled_width() const;
};

/// RFC 4180, with any delimiter and any line ending. Space around a cell is dropped, and so are records of empty cells.
/// A space as the delimiter stands for any run of spaces and tabs.
class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  bool next(Record& record);
  size_t position() const { return at_; }

 private:
  /// Nothing after such a problem can be trusted.
  void give_up(Record& record, std::string_view problem);
  void read_quoted(std::string& cell, Record& record);
  std::string_view read_plain();
  bool is_delimiter(char letter) const { return letter == delimiter_ || (delimiter_ == ' ' && letter == '\t'); }
  /// Between aligned columns. Gives whether a cell follows on the line.
  bool skip_spaces();

  std::string_view text_;
  char delimiter_;
  size_t at_ = 0;
  int64_t line_ = 1;
};

/// Text as a cell that a spreadsheet will not take for a formula.
std::string csv_cell(std::string_view text);

}  // namespace engine
