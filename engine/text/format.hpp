#pragma once

#include <format>
#include <string>
#include <string_view>
#include <vector>

namespace engine {

std::string format_with(std::string_view pattern, std::format_args arguments);

/// std::format, with its machinery compiled once instead of in every file.
template <class... Arguments>
std::string fmt(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_with(pattern.get(), std::make_format_args(arguments...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

/// As one word of a shell command.
std::string shell_quoted(std::string_view word);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

/// "1 run", "2 runs".
std::string count_of(size_t count, std::string_view noun);

/// The shortest text that reads back as the same double, always with a point or an exponent.
std::string exact_number(double value);

/// How many of its bytes come before the first that is not UTF-8.
size_t end_of_utf8(std::string_view text);
/// Replaces bytes that are not UTF-8, so that any text can travel as JSON.
std::string valid_utf8(std::string_view text);

/// Spells out control characters, so that users' text cannot steer a terminal.
std::string printable(std::string_view text, bool keep_lines = false);

}  // namespace engine
