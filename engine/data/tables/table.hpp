#pragma once

#include <set>

#include "data/cache.hpp"
#include "data/names.hpp"
#include "data/settings.hpp"
#include "data/tables/csv.hpp"

namespace engine {

/// A CSV or TSV file whose delimiter, header and decimal mark have been settled.
class Table {
 public:
  /// `expected` are names that the header should hold, which tells it from any lines above it.
  Table(const fs::path& path, const ReadOptions& reading, const std::vector<std::string>& expected, Decoding& decoding);

  const std::string& path() const { return path_; }
  /// "" for a column that has no name.
  const std::vector<std::string>& columns() const { return header_.cells; }
  std::optional<size_t> find(const std::string& name) const { return names_.find(name); }
  /// Throws if there is no such column.
  size_t column(const std::string& name) const;

  /// From now on, a row that lacks one of these is left out or refused, as data.missing_target says.
  void need_targets(std::vector<size_t> columns, bool are_numbers);
  /// Each row has a cell for every column. Gives a warning about those that had no target, or "".
  std::string for_each_row(const std::function<void(const Record&)>& visit) const;

  bool is_missing(const std::string& cell, bool among_numbers) const;
  std::optional<double> number(const std::string& cell) const;
  /// "a.csv:12: the column 'age'".
  std::string place(int64_t line, size_t column) const;

  /// What was left out or assumed, for the user.
  std::vector<std::string> remarks;

 private:
  void find_header(const ReadOptions& reading, const std::vector<std::string>& expected);
  void skip_notes(size_t width);
  void check_header();
  void find_row_names();
  void skip_units();
  void choose_decimal(const ReadOptions& reading);
  bool next_row(CsvReader& reader, Record& row) const;

  std::string path_;
  Decoding& decoding_;
  MappedFile file_;
  char delimiter_ = ',';
  char decimal_ = '.';
  Record header_;
  Names names_{std::vector<std::string>()};
  CsvReader body_;
  std::set<std::string> missing_;
  bool has_own_missing_;
  bool drops_unlabelled_;
  std::vector<size_t> targets_;
  bool targets_are_numbers_ = false;
};

}  // namespace engine
