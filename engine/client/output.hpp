#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "text/json.hpp"

// All text for people goes out through these, which spell out control characters.
namespace engine::client {

void print_line(const std::string& line, std::FILE* stream = stdout);
void print_error(const std::string& message);
void print_json(const json::value& value);

using Row = std::vector<std::string>;
/// Aligned in columns, of which those that are empty below `header` are left out. `header` may be empty.
void print_table(const Row& header, const std::vector<Row>& rows, const std::string& indent = "");

/// The columns of a terminal that `text` fills.
size_t display_width(std::string_view text);
std::string cut_to_width(std::string_view text, size_t width);

struct TerminalSize {
  size_t columns = 80;
  size_t rows = 24;
};
TerminalSize terminal_size();
/// Standard output is a terminal that can be redrawn.
bool is_interactive();

}  // namespace engine::client
