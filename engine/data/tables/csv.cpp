#include "data/tables/csv.hpp"

#include <algorithm>
#include <engine_sdk/csv.hpp>

#include "data/names.hpp"
#include "data/tables/numbers.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t most_cells = 100'000;
constexpr size_t longest_cell = size_t{16} << 20U;

}  // namespace

size_t Record::filled_width() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

std::string_view CsvReader::read_plain() {
  const size_t start = at_;
  while (at_ < text_.size() && !is_delimiter(text_[at_]) && text_[at_] != '\n' && text_[at_] != '\r') ++at_;
  return without_padding(text_.substr(start, at_ - start));
}

bool CsvReader::skip_spaces() {
  while (at_ < text_.size() && is_delimiter(text_[at_])) ++at_;
  return at_ < text_.size() && text_[at_] != '\n' && text_[at_] != '\r';
}

void CsvReader::give_up(Record& record, std::string_view problem) {
  record.problem = problem;
  at_ = text_.size();
}

void CsvReader::read_quoted(std::string& cell, Record& record) {
  cell.clear();
  for (;;) {
    const size_t quote = text_.find('"', ++at_);
    if (quote == std::string_view::npos)
      return give_up(record, "a quote is never closed, so the file may be cut short");
    if (cell.size() + (quote - at_) > longest_cell)
      return give_up(record, "a cell is over 16 MiB. Look for a stray quote");
    cell += text_.substr(at_, quote - at_);
    at_ = quote + 1;
    if (at_ == text_.size() || text_[at_] != '"') break;
    cell += '"';
  }
  line_ += std::ranges::count(cell, '\n');
  cell = replace_all(std::string(without_padding(cell)), "\r\n", "\n");
  if (!read_plain().empty()) record.problem = "text follows a closing quote. Inside quotes, write a quote as two";
}

bool CsvReader::next(Record& record) {
  while (at_ < text_.size()) {
    record.line = line_;
    record.problem = {};
    size_t count = 0;
    record.starts_quoted = false;
    if (delimiter_ == ' ') skip_spaces();
    for (bool more = true; more; ++at_) {
      if (count == record.cells.size()) record.cells.emplace_back();
      std::string& cell = record.cells[count++];
      const size_t start = at_;
      if (const std::string_view plain = read_plain(); plain.starts_with('"')) {
        at_ = text_.find('"', start);
        read_quoted(cell, record);
        record.starts_quoted = record.starts_quoted || count == 1;
      } else if (plain.size() > longest_cell) {
        give_up(record, "a cell is over 16 MiB");
      } else {
        cell = plain;
      }
      if (count > most_cells) give_up(record, "a row has more than 100000 cells. Save data so wide as an .npy file");
      more = delimiter_ == ' ' ? skip_spaces() : at_ < text_.size() && text_[at_] == delimiter_;
      if (more && delimiter_ == ' ') --at_;
    }
    if (at_ < text_.size() && text_.substr(at_ - 1, 2) == "\r\n") ++at_;
    ++line_;
    record.cells.resize(count);
    if (record.filled_width() > 0 || !record.problem.empty()) return true;
  }
  return false;
}

std::string csv_cell(std::string_view text) {
  const std::string cell = printable(text, true);
  // An id or a class such as -1 stays a number.
  return parse_number(cell, '.') ? engine_sdk::csv_quoted(cell) : engine_sdk::csv_text(cell);
}

}  // namespace engine
