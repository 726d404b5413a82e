#include "text/format.hpp"

#include <utf8proc.h>

#include <algorithm>

namespace engine {

std::string format_with(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (size_t index = 0; index < parts.size(); ++index) {
    if (index > 0) result += separator;
    result += parts[index];
  }
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  if (done == 0) return text;
  result.append(text, done);
  return result;
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./=,:+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_plain)
             ? std::string(word)
             : "'" + replace_all(std::string(word), "'", R"('\'')") + "'";
}

std::string count_of(size_t count, std::string_view noun) { return fmt("{} {}{}", count, noun, count == 1 ? "" : "s"); }

std::string exact_number(double value) {
  const std::string text = fmt("{}", value);
  return text.find_first_of(".eni") == std::string::npos ? text + ".0" : text;
}

size_t end_of_utf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t end = 0;
  for (utf8proc_int32_t code = 0; end < text.size();) {
    const auto length = bytes[end] < 0x80 ? 1 : utf8proc_iterate(bytes + end, std::ssize(text.substr(end)), &code);
    if (length < 0) break;
    end += static_cast<size_t>(length);
  }
  return end;
}

std::string valid_utf8(std::string_view text) {
  std::string result;
  for (size_t end = 0; (end = end_of_utf8(text)) < text.size(); text.remove_prefix(end + 1))
    result.append(text.substr(0, end)).append("\uFFFD");
  return result.append(text);
}

std::string printable(std::string_view text, bool keep_lines) {
  const std::string valid = valid_utf8(text);
  std::string result;
  for (size_t index = 0; index < valid.size(); ++index) {
    const auto byte = static_cast<unsigned char>(valid[index]);
    if (byte == 0xC2 && static_cast<unsigned char>(valid[index + 1]) < 0xA0) {
      result += fmt("\\u{:04x}", unsigned{static_cast<unsigned char>(valid[++index])});
    } else if ((byte < 0x20 || byte == 0x7F) && (!keep_lines || (byte != '\n' && byte != '\t'))) {
      result += fmt("\\x{:02x}", unsigned{byte});
    } else {
      result += valid[index];
    }
  }
  return result;
}

}  // namespace engine
