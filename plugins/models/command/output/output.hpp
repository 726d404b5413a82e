#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>

#include "traceback.hpp"

namespace command {

/// Splits what a program prints into lines, and into the redraws that a terminal would overwrite.
class Output {
 public:
  using OnLine = std::function<void(const std::string& text, bool is_redraw)>;
  explicit Output(OnLine on_line) : on_line_(std::move(on_line)) {}

  void add(std::string_view bytes);
  /// For when the program has exited.
  void flush() { end_line(has_returned_); }
  /// For when it stands still, and may draw that line again.
  void flush_as_redraw() { end_line(true); }

  /// Of the redraws, only those that stayed on the screen.
  const std::deque<std::string>& last_lines() const { return last_lines_; }
  const Traceback& traceback() const { return traceback_; }

 private:
  void end_line(bool is_redraw);

  OnLine on_line_;
  std::string line_;
  bool has_returned_ = false;  ///< to the line's start, which is no redraw if a newline comes next
  bool last_was_redraw_ = false;
  std::deque<std::string> last_lines_;
  Traceback traceback_;
};

}  // namespace command
