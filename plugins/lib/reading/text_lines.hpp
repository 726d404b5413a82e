#pragma once

#include <utf8proc.h>

#include <cerrno>
#include <engine_sdk/error.hpp>
#include <filesystem>
#include <fstream>
#include <system_error>

// Users' text files, for the models that read their own data.
namespace reading {

/// Refuses the experiment for what one of its files holds. `line` is 0 for the whole file.
[[noreturn]] inline void refuse(const std::filesystem::path& file, int64_t line, const std::string& problem) {
  throw engine_sdk::Error(file.string() + (line > 0 ? ", line " + std::to_string(line) : "") + ": " + problem,
                          ENGINE_INVALID, "data");
}

/// The character that `text` starts with, and its length in bytes, which is negative if it is not UTF-8.
inline std::pair<int32_t, ptrdiff_t> first_character(std::string_view text) {
  int32_t code = 0;
  const ptrdiff_t length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return {code, length};
}

/// With no zero byte, of which UTF-16 is full.
inline bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length < 0 || code == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

/// The length of the space that `text` starts with, or 0. Unicode files the zero-width space and the byte-order mark
/// with the joiners, which belong inside words, so those two are named.
inline size_t space_at(std::string_view text) {
  if (text.empty()) return 0;
  if (const auto first = static_cast<unsigned char>(text.front()); first < 0x80) return first <= ' ' ? 1 : 0;
  const auto [code, length] = first_character(text);
  return length > 0 && (*utf8proc_category_string(code) == 'Z' || code == 0x200B || code == 0xFEFF) ? length : 0;
}

inline std::string_view trimmed(std::string_view text) {
  while (const size_t space = space_at(text)) text.remove_prefix(space);
  size_t end = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t space = space_at(text.substr(at));
    at += space > 0 ? space : 1;
    if (space == 0) end = at;
  }
  return text.substr(0, end);
}

inline std::ifstream open_file(const std::filesystem::path& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error))
    refuse(file, 0, std::filesystem::exists(file, error) ? "expected a file." : "there is no such file.");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) refuse(file, 0, "it cannot be opened: " + std::generic_category().message(errno) + ".");
  return stream;
}

/// A UTF-8 file a line at a time, with any system's line ends.
class TextLines {
 public:
  static constexpr size_t longest_line = size_t{1} << 20U;

  explicit TextLines(std::filesystem::path file) : file_(std::move(file)), stream_(open_file(file_)) {}

  bool next() {
    std::streambuf& bytes = *stream_.rdbuf();
    constexpr int end = std::char_traits<char>::eof();
    offset = read_;
    text.clear();
    if (bytes.sgetc() == end) return false;
    ++number;
    for (int byte = 0; (byte = bytes.sbumpc()) != end;) {
      ++read_;
      if (byte == '\r' && bytes.sgetc() == '\n') continue;
      if (byte == '\n' || byte == '\r') break;
      if (text.size() == longest_line) refuse(file_, number, "it is longer than 1 MiB, the limit. Break it up.");
      text += static_cast<char>(byte);
    }
    if (!is_utf8(text)) refuse(file_, number, "it is not UTF-8 text. Save the file as UTF-8, and not compressed.");
    return true;
  }

  std::string text;
  int64_t number = 0;  ///< from 1
  int64_t offset = 0;  ///< of its first byte

 private:
  std::filesystem::path file_;
  std::ifstream stream_;
  int64_t read_ = 0;
};

}  // namespace reading
