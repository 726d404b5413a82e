#pragma once

#include <string>
#include <string_view>

namespace engine_sdk {

/// As one cell of RFC 4180. Spreadsheets may split at commas, semicolons and tabs, whatever `separator` is.
inline std::string csv_quoted(std::string_view cell, char separator = ',') {
  if (cell.find_first_of(",;\t\"\r\n") == std::string_view::npos && cell.find(separator) == std::string_view::npos)
    return std::string(cell);
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// The same, after an apostrophe if a spreadsheet would take it for a formula.
inline std::string csv_text(std::string_view text, char separator = ',') {
  const size_t sign = text.find_first_of("=+-@\t\r");
  const bool is_formula = sign != std::string_view::npos && sign <= text.find_first_not_of(" \n");
  return csv_quoted(std::string(is_formula ? "'" : "").append(text), separator);
}

}  // namespace engine_sdk
