#include "data/tables/table.hpp"

#include <ranges>

#include "data/tables/numbers.hpp"
#include "data/tables/text_file.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

constexpr size_t records_sampled = 200;
constexpr size_t cells_sampled = 500'000;

bool is_number(const std::string& cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

std::vector<Record> sample_of(CsvReader reader) {
  std::vector<Record> records;
  size_t cells = 0;
  for (Record record; records.size() < records_sampled && cells < cells_sampled && reader.next(record);)
    cells += records.emplace_back(record).cells.size();
  return records;
}

/// The commonest number of cells above one, and how many records have it.
std::pair<size_t, size_t> usual_width(const std::vector<Record>& records) {
  std::map<size_t, size_t> counts;
  for (const Record& record : records) {
    if (record.cells.size() > 1 && record.problem.empty()) ++counts[record.cells.size()];
  }
  std::pair<size_t, size_t> usual{1, 0};
  for (const auto& [width, count] : counts) {
    if (count >= usual.second) usual = {width, count};
  }
  return usual;
}

/// Whether spaces part a table better than `other` does, which cuts `alike` of its records alike.
bool is_aligned(std::string_view text, char other, size_t alike) {
  const auto records = sample_of({text, ' '});
  const auto [width, count] = usual_width(records);
  if (count < 2 || count < alike || 2 * count <= records.size()) return false;
  if (alike == 0) return true;
  // One tab among spaces, as before a last column of names.
  if (other == '\t') {
    const auto by_tabs = sample_of({text, '\t'});
    return by_tabs.back().cells.front().find("  ") != std::string::npos && width > usual_width(by_tabs).first;
  }
  // Or else that mark is only in the numbers, as a decimal comma.
  const auto& cells = records.back().cells;
  return cells.size() == width &&
         std::ranges::all_of(cells,
                             [&](const std::string& cell) {
                               return cell.find(other) == std::string::npos ||
                                      (!cell.ends_with(other) && is_number(cell));
                             }) &&
         count > alike;
}

/// The one that cuts most records alike. A comma loses a tie, since it also turns up inside numbers and titles.
char guess_delimiter(std::string_view text) {
  char best = ',';
  size_t most = 0;
  for (const char candidate : {'\t', ';', '|', ','}) {
    const auto records = sample_of({text, candidate});
    const size_t alike = usual_width(records).second;
    if (alike > most && (alike > 1 || records.size() <= 2)) std::tie(best, most) = std::tie(candidate, alike);
  }
  return is_aligned(text, best, most) ? ' ' : best;
}

std::string stated_delimiter(std::string_view text) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  return lowercase(text.substr(0, 4)) == "sep=" ? std::string(text.substr(4, 1)) : "";
}

bool is_total(const Record& row) {
  static const std::set<std::string> words{"total",  "totals", "grand total", "sum",          "summe",
                                           "gesamt", "итого",  "всего",       folded("합계"), folded("총계")};
  const auto first = std::ranges::find_if(row.cells, [](const std::string& cell) { return !cell.empty(); });
  return first->size() < 16 && words.contains(folded(first->substr(0, first->find(':'))));
}

}  // namespace

Table::Table(const fs::path& path, const ReadOptions& reading, const std::vector<std::string>& expected,
             Decoding& decoding)
    : path_(path),
      decoding_(decoding),
      file_(map_as_utf8(path, reading.encoding, decoding)),
      body_("", ','),
      missing_{"na", "n/a", "nan", "null", "#n/a", "<na>", "?"},
      has_own_missing_(reading.missing.has_value()),
      drops_unlabelled_(reading.missing_target == "drop") {
  if (reading.missing) {
    missing_.clear();
    for (const auto& word : *reading.missing) missing_.insert(lowercase(word));
  }
  const std::string stated = reading.delimiter.empty() ? stated_delimiter(file_.bytes()) : reading.delimiter;
  delimiter_ = stated.empty() ? guess_delimiter(file_.bytes()) : stated.front();
  find_header(reading, expected);
  check_header();
  find_row_names();
  skip_units();
  names_ = Names(columns());
  choose_decimal(reading);
}

void Table::find_header(const ReadOptions& reading, const std::vector<std::string>& expected) {
  auto sample = sample_of({file_.bytes(), delimiter_});
  if (!sample.empty() && !stated_delimiter(file_.bytes()).empty()) sample.erase(sample.begin());
  if (sample.empty()) throw UsageError(fmt("{} is empty.", path_));
  const size_t width = usual_width(sample).first;
  const auto is_wide = [&](const Record& record) {
    const size_t filled = record.cells.size() - std::ranges::count(record.cells, "");
    return 2 * filled > width || (filled > 1 && record.cells.size() >= width);
  };
  // The first that is as wide as a row, and holds most of the expected names.
  const auto merit = [&](const Record& record) {
    const Names cells(record.cells);
    // A name such as "4" turns up in rows of data too.
    const auto found = std::ranges::count_if(
        expected, [&](const auto& name) { return !is_number(name) && cells.find(name).has_value(); });
    return std::pair(is_wide(record), found);
  };
  header_ = *std::ranges::max_element(sample, {}, merit);
  const int64_t line = reading.header.value_or(header_.line);
  body_ = CsvReader(file_.bytes(), delimiter_);
  if (line == 0) {
    header_ = {};
    header_.cells.resize(width);
    for (size_t index = 0; index < width; ++index) header_.cells[index] = std::to_string(index + 1);
    skip_notes(width);
    return;
  }
  while (body_.next(header_) && header_.line < line) {
  }
  if (header_.line != line) throw UsageError(fmt("{}:{}: data.header names a line that is empty.", path_, line));
  if (reading.header) return;

  // Numbers for names are a row of data, unless they count the columns, as pandas's do.
  const auto numbers = std::ranges::count_if(header_.cells, is_number);
  const bool counts = Names(header_.cells).find("0") && Names(header_.cells).find(std::to_string(numbers - 1));
  const bool is_named = merit(header_).second > 0;
  if (numbers > 0 && 2 * numbers >= std::ssize(header_.cells) && !is_named && (numbers < 2 || !counts)) {
    throw UsageError(
        fmt("{0}:{1}: this line holds numbers, where the columns' names should be. If there is no header, "
            "set data.header = 0 and call the columns \"1\", \"2\" and so on. If it is one, set "
            "data.header = {1}.",
            path_, line));
  }
  if (sample.front().line < line)
    remarks.push_back(fmt("{}: line {} is taken as the header, and what is above it is left out.", path_, line));
}

/// Above a table that has no header.
void Table::skip_notes(size_t width) {
  CsvReader reader = body_;
  for (Record line; reader.next(line) && width > 1 && line.cells.size() != width; body_ = reader) {
    // One with a number in each cell is a short row, which is refused.
    if (std::ranges::all_of(line.cells, is_number) || (2 * line.cells.size() > width && delimiter_ != ' ')) return;
    remarks.push_back(fmt("{}: line {} is taken for a note, and is left out.", path_, line.line));
  }
}

/// R writes no name for its row names, so each row has a cell more than the header.
void Table::find_row_names() {
  const auto rows = sample_of(body_);
  const size_t width = columns().size() + 1;
  std::set<std::string> names;
  bool are_quoted = true;
  bool are_counted = true;
  for (const Record& row : rows) {
    if (row.cells.size() < width || row.filled_width() > width || !names.insert(row.cells.front()).second) return;
    are_quoted = are_quoted && row.starts_quoted;
    are_counted = are_counted && row.cells.front() == std::to_string(names.size());
  }
  // Otherwise it may be a comma or a space within a cell of each row.
  const bool is_clear =
      are_quoted || are_counted || (delimiter_ != ',' && delimiter_ != ' ' && std::ranges::none_of(names, is_number));
  if (is_clear && std::ranges::count(rows, width, &Record::filled_width) > 0)
    header_.cells.emplace(header_.cells.begin());
}

/// A first row that has no number where the others have nothing else.
void Table::skip_units() {
  const auto rows = sample_of(body_);
  if (rows.size() < 3 || header_.line == 0 ||
      std::ranges::any_of(rows.front().cells, [](const auto& cell) { return cell != "1" && is_number(cell); }))
    return;
  const Record& first = rows.front();
  int64_t units = 0;
  int64_t ones = 0;
  for (size_t index = 0; index < std::min(first.cells.size(), columns().size()); ++index) {
    const std::string& cell = first.cells[index];
    if (is_missing(cell, false) || columns()[index].empty()) continue;
    int64_t numbers = 0;
    int64_t texts = 0;
    bool comes_again = false;
    for (const Record& row : rows | std::views::drop(1)) {
      if (index >= row.cells.size() || is_missing(row.cells[index], true)) continue;
      ++(is_number(row.cells[index]) ? numbers : texts);
      comes_again = comes_again || row.cells[index] == cell;
    }
    if (texts > 0 && comes_again) return;
    (cell == "1" ? ones : units) += numbers > 1 && texts == 0 ? 1 : 0;
  }
  // A unit of 1 is that of a ratio.
  if (units <= ones) return;
  Record skipped;
  body_.next(skipped);
  remarks.push_back(fmt("{}: line {} is taken for the columns' units, and is left out.", path_, skipped.line));
}

void Table::check_header() {
  if (!header_.problem.empty()) throw UsageError(fmt("{}:{}: {}.", path_, header_.line, header_.problem));
  // As NumPy's savetxt writes it.
  if (delimiter_ == ' ' && header_.cells.front() == "#" &&
      usual_width(sample_of(body_)).first + 1 == header_.cells.size())
    header_.cells.erase(header_.cells.begin());
  header_.cells.resize(header_.filled_width());
  std::set<std::string> seen;
  for (const auto& name : header_.cells) {
    if (!name.empty() && !seen.insert(name).second)
      throw UsageError(fmt("{}:{}: two columns are called {}. Rename one.", path_, header_.line, some_of({name})));
  }
}

void Table::choose_decimal(const ReadOptions& reading) {
  if (!reading.decimal.empty()) {
    decimal_ = reading.decimal.front();
    return;
  }
  std::set<size_t> not_numbers;
  for (const auto* names : {&reading.drop, &reading.categories, &reading.images}) {
    for (const auto& name : *names) not_numbers.insert(find(name).value_or(SIZE_MAX));
  }
  constexpr int64_t enough = 1000;
  int64_t points = 0;
  int64_t commas = 0;
  std::map<char, std::string> unclear;  // the first cell that reads either way, by the mark in it
  CsvReader reader = body_;
  for (Record row; points + commas < enough && next_row(reader, row);) {
    for (size_t index = 0; index < columns().size(); ++index) {
      const std::string& cell = row.cells[index];
      const size_t mark = cell.find_first_of(".,");
      if (mark == std::string::npos || not_numbers.contains(index)) continue;
      const bool with_point = parse_number(cell, '.').has_value();
      const bool with_comma = parse_number(cell, ',').has_value();
      points += with_point && !with_comma ? 1 : 0;
      commas += with_comma && !with_point ? 1 : 0;
      if (with_point && with_comma && !unclear.contains(cell[mark]))
        unclear[cell[mark]] = fmt("{} holds {}", place(row.line, index), cell);
    }
  }
  decimal_ = commas > points ? ',' : '.';
  // Between commas or tabs, 1.234 has a decimal point unless something says otherwise.
  const bool is_unproven = points + commas == 0;
  const bool doubts_points = decimal_ == ',' ? delimiter_ == ',' : is_unproven && delimiter_ == ';';
  for (const auto& [mark, cell] : unclear) {
    if (mark == ',' ? is_unproven : doubts_points) {
      throw UsageError(fmt(
          R"({}, where the mark may be a decimal one or set thousands apart. Set data.decimal = "." or ",".)", cell));
    }
  }
}

bool Table::next_row(CsvReader& reader, Record& row) const {
  const size_t width = columns().size();
  while (reader.next(row)) {
    if (!row.problem.empty()) throw UsageError(fmt("{}:{}: {}.", path_, row.line, row.problem));
    // A row may have been commented out. #ff0000 and #1 are values.
    const std::string& first = row.cells.front();
    const bool is_comment = width > 1 && first.starts_with('#') && !row.starts_quoted &&
                            (row.filled_width() == 1 || first.starts_with("# ") || (first == "#" && delimiter_ == ' '));
    // The header comes again where files have been joined.
    if (is_comment || (header_.line > 0 && row.filled_width() == width &&
                       std::equal(columns().begin(), columns().end(), row.cells.begin()))) {
      continue;
    }
    if (row.cells.size() < width || row.filled_width() > width) {
      throw UsageError(
          fmt("{}:{}: this row has {}, and the header has {}. {}", path_, row.line, count_of(row.cells.size(), "cell"),
              width,
              row.cells.size() < width
                  ? "If the file is not cut short, complete or remove the row."
                  : fmt("Put a cell that holds '{}' in quotes, and give every column a name.", delimiter_)));
    }
    decoding_.progress(reader.position(), file_.bytes().size());
    return true;
  }
  return false;
}

void Table::need_targets(std::vector<size_t> columns, bool are_numbers) {
  targets_ = std::move(columns);
  targets_are_numbers_ = are_numbers;
}

std::string Table::for_each_row(const std::function<void(const Record&)>& visit) const {
  int64_t unlabelled = 0;
  std::string first_unlabelled;
  CsvReader reader = body_;
  int64_t rows = 0;
  int64_t totals = 0;
  for (Record row; next_row(reader, row); ++rows) {
    // Unless it is a category that earlier rows have too.
    if (is_total(row) && ++totals == 1) {
      CsvReader rest = reader;
      if (Record after; rows > 1 && !rest.next(after))
        throw UsageError(
            fmt("{}:{}: the last row looks like a total, and not an example. Remove it.", path_, row.line));
    }
    const auto lacking = std::ranges::find_if(
        targets_, [&](size_t index) { return is_missing(row.cells[index], targets_are_numbers_); });
    if (lacking == targets_.end()) {
      visit(row);
    } else if (unlabelled++ == 0) {
      const std::string& cell = row.cells[*lacking];
      first_unlabelled =
          fmt("{} is the target, and has no value here.{}", place(row.line, *lacking),
              cell.empty() ? "" : fmt(" '{}' counts as missing unless data.missing leaves it out.", cell));
      if (!drops_unlabelled_) throw UsageError(first_unlabelled + " Fill it in, or remove the row.");
    }
  }
  if (rows == 0) throw UsageError(fmt("{} has a header and no rows.", path_));
  if (unlabelled == rows) throw UsageError(first_unlabelled + " Nor has it in any other row.");
  if (unlabelled == 0) return "";
  return fmt("{} Such rows are left out: {} of {}.", first_unlabelled, unlabelled, rows);
}

size_t Table::column(const std::string& name) const {
  if (const auto index = find(name)) return *index;
  const char* hint = columns().size() == 1 ? " It seems to have only one: set data.delimiter if that is wrong." : "";
  throw UsageError(fmt("{} has no column '{}'.{}{}", path_, name, suggest(name, columns()), hint));
}

bool Table::is_missing(const std::string& cell, bool among_numbers) const {
  if (cell.empty()) return true;
  if (!has_own_missing_ && (cell.size() > 4 || std::isdigit(static_cast<unsigned char>(cell.front())) != 0))
    return false;
  const std::string word = lowercase(cell);
  // As text, these are often categories.
  return missing_.contains(word) || (among_numbers && !has_own_missing_ &&
                                     (word == "none" || word == "-" || word == "." || word == "–" || word == "—"));
}

std::optional<double> Table::number(const std::string& cell) const { return parse_number(cell, decimal_); }

std::string Table::place(int64_t line, size_t column) const {
  return fmt("{}:{}: the column '{}'", path_, line, columns()[column]);
}

}  // namespace engine
