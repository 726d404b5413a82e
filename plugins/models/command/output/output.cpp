#include "output.hpp"

#include <utility>

namespace command {
namespace {

// A longer line is read in pieces.
constexpr size_t longest_line = size_t{1} << 20U;
constexpr size_t lines_kept = 10;
constexpr size_t width_kept = 300;

}  // namespace

void Output::add(std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == '\n') {
      end_line(false);
    } else if (byte == '\r' || byte == '\b') {
      has_returned_ = true;
    } else if (byte != 0) {
      if (has_returned_) end_line(true);
      if (line_.size() >= longest_line && (byte == ' ' || line_.size() >= 2 * longest_line)) end_line(false);
      line_ += byte;
    }
  }
}

void Output::end_line(bool is_redraw) {
  has_returned_ = false;
  if (line_.empty()) return;
  if (std::exchange(last_was_redraw_, is_redraw)) last_lines_.pop_back();
  last_lines_.push_back(line_.substr(0, width_kept));
  if (last_lines_.size() > lines_kept) last_lines_.pop_front();
  if (!is_redraw) traceback_.read(line_);
  on_line_(std::exchange(line_, {}), is_redraw);
}

}  // namespace command
