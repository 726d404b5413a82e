#pragma once

#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "run/units.hpp"

namespace engine::cli {

/// Shows runs as their events arrive.
class Progress {
 public:
  enum class Style {
    keras,       ///< one run in a terminal
    line_a_run,  ///< several in a terminal
    plain        ///< no redrawing: for a pipe or a log
  };

  /// `submitted` is the result of a submission, whose runs and sweeps' trials are shown.
  Progress(const json::value& submitted, Style style, std::FILE* stream);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void on_event(const json::value& event);
  /// A line that stays, above those that are redrawn.
  void say(const std::string& line);
  void redraw();

 private:
  struct Watched {
    json::value run;
    json::value metrics = json::object();  ///< so far in this epoch
    bool validating = false;
    int64_t heading_shown = 0;
    std::string last_said;
  };

  void on_state(Watched& watched);
  void on_epoch(Watched& watched, const json::value& epoch);
  void show_heading(Watched& watched, int64_t epoch);
  std::string live_line(const Watched& watched, size_t title_width) const;
  void erase();

  Style style_;
  std::FILE* stream_;
  std::set<int64_t> run_ids_;
  std::map<std::string, json::value> sweeps_;
  std::map<int64_t, Watched> active_;
  size_t lines_drawn_ = 0;
};

}  // namespace engine::cli
