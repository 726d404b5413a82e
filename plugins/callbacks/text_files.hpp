#pragma once

#include <array>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>

namespace callbacks {

/// "" if there is no such file.
inline std::string read_whole(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline void write_to(const std::filesystem::path& path, std::string_view bytes, std::ios::openmode mode) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary | mode);
  if (!(file << bytes).flush())
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

inline void append(const std::filesystem::path& path, std::string_view bytes) { write_to(path, bytes, std::ios::app); }

/// A reader sees the old file or the new one, and never half of either.
inline void replace(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path beside = path.parent_path() / ("." + path.filename().string() + ".partial");
  write_to(beside, bytes, std::ios::trunc);
  std::filesystem::rename(beside, path);
}

inline std::string shortest(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace callbacks
