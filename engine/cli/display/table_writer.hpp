#pragma once

#include "os/files.hpp"
#include "text/json.hpp"

namespace engine::cli {

/// A table that is written a row at a time, as CSV or as a JSON array of objects.
class TableWriter {
 public:
  enum class Format { csv, json };

  /// To standard output if `file` is empty.
  TableWriter(std::vector<std::string> columns, Format format, const fs::path& file);

  /// A column that `row` lacks is empty, or null.
  void add(const json::object& row);
  /// Only now does the file appear. Gives the number of rows.
  size_t finish();

 private:
  void flush();

  std::vector<std::string> columns_;
  Format format_;
  std::optional<AtomicFile> file_;
  std::string pending_;
  size_t rows_ = 0;
};

}  // namespace engine::cli
