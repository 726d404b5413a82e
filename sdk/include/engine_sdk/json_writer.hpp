#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

namespace engine_sdk {

/// The shortest text that reads back as the same number, and as a float. NaN and Infinity are as Python writes them.
inline std::string json_number(double number, bool without_exponent = false) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  std::array<char, 400> digits;
  const auto written = without_exponent ? std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed)
                                        : std::to_chars(digits.begin(), digits.end(), number);
  const std::string text(digits.begin(), written.ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

/// Appends JSON to `out`, from any kind of tree. Boost.JSON's serializer writes 0.5 as 5E-1, and cannot indent.
struct JsonWriter {
  enum class Layout { compact, spaced, indented };

  void string(std::string_view text) {
    constexpr std::string_view hex = "0123456789abcdef";
    out += '"';
    size_t copied = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      const auto byte = static_cast<unsigned char>(text[at]);
      if (byte >= 0x20 && byte != '"' && byte != '\\' && byte != 0x7F) continue;
      out.append(text, copied, at - copied);
      copied = at + 1;
      if (byte == '"' || byte == '\\' || byte == '\n') {
        (out += '\\') += byte == '\n' ? 'n' : text[at];
      } else {
        out.append("\\u00").append({hex[byte / 16], hex[byte % 16]});
      }
    }
    out.append(text, copied);
    out += '"';
  }

  void key(std::string_view name) {
    string(name);
    out += layout == Layout::compact ? ":" : ": ";
  }

  /// `brackets` is "[]" or "{}", and `write_item` is called with each index.
  template <class WriteItem>
  void items(std::string_view brackets, size_t count, const WriteItem& write_item) {
    const auto new_line = [&] {
      if (layout == Layout::indented) out.append(1, '\n').append(2 * depth, ' ');
    };
    out += brackets.front();
    ++depth;
    for (size_t index = 0; index < count; ++index) {
      if (index > 0) out += layout == Layout::spaced ? ", " : ",";
      new_line();
      write_item(index);
    }
    --depth;
    if (count > 0) new_line();
    out += brackets.back();
  }

  Layout layout = Layout::compact;
  std::string out;
  size_t depth = 0;
};

}  // namespace engine_sdk
