#include "client/output.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <boost/locale/utf.hpp>
#include <clocale>
#include <cwchar>

#include "os/process.hpp"
#include "text/format.hpp"

namespace engine::client {
namespace {

/// Takes one character off `text`, and gives its width.
size_t take_character(std::string_view& text) {
  static const bool knows_widths = std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr;
  const auto* next = text.begin();
  const auto code = boost::locale::utf::utf_traits<char>::decode(next, text.end());
  text.remove_prefix(static_cast<size_t>(next - text.begin()));
  const int width = knows_widths ? ::wcwidth(static_cast<wchar_t>(code)) : 1;
  return width < 0 ? 1 : static_cast<size_t>(width);
}

void write(const std::string& text, std::FILE* stream) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

}  // namespace

void print_line(const std::string& line, std::FILE* stream) { write(printable(line, true) + "\n", stream); }
void print_error(const std::string& message) { print_line("error: " + message, stderr); }
void print_json(const json::value& value) { write(dump_json(value, JsonStyle::pretty) + "\n", stdout); }

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += take_character(text);
  return width;
}

std::string cut_to_width(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  std::string_view rest = text;
  size_t used = 1;
  for (std::string_view after = rest; (used += take_character(after)) <= width;) rest = after;
  return std::string(text.substr(0, text.size() - rest.size())) + "…";
}

void print_table(const Row& header, const std::vector<Row>& rows, const std::string& indent) {
  std::vector<Row> cells = rows;
  std::vector<size_t> widths(header.size());
  for (Row& row : cells) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], display_width(row[column]));
    }
  }
  if (!header.empty()) cells.insert(cells.begin(), header);
  for (size_t column = 0; column < header.size(); ++column) {
    cells.front()[column] = printable(header[column]);
    if (widths[column] > 0) widths[column] = std::max(widths[column], display_width(cells.front()[column]));
  }
  std::string text;
  for (const Row& row : cells) {
    std::string line = indent;
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] > 0) line += row[column] + std::string(widths[column] - display_width(row[column]) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  write(text, stdout);
}

TerminalSize terminal_size() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 10 || size.ws_row < 3) return {};
  return {size.ws_col, size.ws_row};
}

bool is_interactive() { return ::isatty(STDOUT_FILENO) != 0 && variable(current_environment(), "TERM") != "dumb"; }

}  // namespace engine::client
