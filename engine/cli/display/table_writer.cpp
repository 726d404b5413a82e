#include "cli/display/table_writer.hpp"

#include <unistd.h>

#include <engine_sdk/csv.hpp>

#include "text/format.hpp"

namespace engine::cli {
namespace {

constexpr size_t buffer_size = size_t{1} << 16U;

std::string text_cell(std::string_view text) { return engine_sdk::csv_text(printable(text, true)); }

std::string cell_of(const json::value& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return text_cell(value.get_string());
  const std::string text = dump_json(value, JsonStyle::strict);
  return value.is_structured() ? text_cell(text) : text;
}

}  // namespace

TableWriter::TableWriter(std::vector<std::string> columns, Format format, const fs::path& file)
    : columns_(std::move(columns)), format_(format) {
  if (!file.empty()) file_.emplace(fs::absolute(file));
  std::vector<std::string> headings = columns_;
  for (std::string& heading : headings) heading = text_cell(heading);
  pending_ = format_ == Format::csv ? join(headings, ",") + "\n" : "[";
}

void TableWriter::add(const json::object& row) {
  if (format_ == Format::csv) {
    for (const std::string& column : columns_) (pending_ += cell_of(member(row, column))) += ',';
    pending_.back() = '\n';
  } else {
    json::object whole;
    for (const std::string& column : columns_) whole.emplace(column, member(row, column));
    (pending_ += rows_ == 0 ? "\n" : ",\n") += dump_json(whole, JsonStyle::strict);
  }
  ++rows_;
  if (pending_.size() > buffer_size) flush();
}

void TableWriter::flush() {
  if (file_) {
    file_->write(pending_);
  } else {
    write_all(STDOUT_FILENO, pending_, "standard output");
  }
  pending_.clear();
}

size_t TableWriter::finish() {
  if (format_ == Format::json) pending_ += "\n]\n";
  flush();
  if (file_) file_->commit();
  return rows_;
}

}  // namespace engine::cli
