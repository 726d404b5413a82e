#include "client/log_tail.hpp"

#include <fstream>

#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::client {
namespace {

constexpr std::streamoff window = std::streamoff{256} << 10U;

std::string as_left_on_screen(std::string_view line) {
  std::string shown;
  bool returned = false;
  while (!line.empty()) {
    const size_t end = line.starts_with("\x1b[") ? line.find_first_not_of("0123456789;:", 2) : std::string_view::npos;
    if (end != std::string_view::npos && (line[end] == 'm' || line[end] == 'K')) {
      line.remove_prefix(end + 1);
      continue;
    }
    const char letter = line.front();
    line.remove_prefix(1);
    if (letter == '\r' || letter == '\b') {
      returned = returned || letter == '\r';
      if (letter == '\b' && !shown.empty()) shown.pop_back();
      continue;
    }
    if (std::exchange(returned, false)) shown.clear();
    shown += letter == '\t' ? std::string(8 - (shown.size() % 8), ' ') : std::string(1, letter);
  }
  return printable(shown);
}

/// Up to `most` bytes.
std::string end_of(const fs::path& file, std::streamoff most) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return "";
  std::ifstream stream(file, std::ios::binary | std::ios::ate);
  const std::streamoff size = stream.tellg();
  std::string text(static_cast<size_t>(std::clamp<std::streamoff>(size, 0, most)), '\0');
  stream.seekg(size - std::ssize(text)).read(text.data(), std::ssize(text));
  text.resize(static_cast<size_t>(stream.gcount()));
  return text;
}

}  // namespace

LogTail read_log_tail(const fs::path& file) {
  if (file.empty()) return {};
  std::string text = end_of(file, window);
  text.insert(0, end_of(file.parent_path() / folder::earlier_log, window - std::ssize(text)));
  if (text.empty()) return {};
  const bool is_whole = std::ssize(text) < window;
  if (text.ends_with('\n')) text.pop_back();

  LogTail log{split(text, '\n'), is_whole};
  if (!is_whole && log.lines.size() > 1) log.lines.erase(log.lines.begin());
  for (std::string& line : log.lines) line = as_left_on_screen(line);
  return log;
}

}  // namespace engine::client
