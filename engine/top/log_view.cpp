#include "top/log_view.hpp"

#include "client/describe.hpp"
#include "client/log_tail.hpp"
#include "os/files.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::top {

using namespace ftxui;

LogView::LogView(const json::value& run) : title_(client::run_title(run)), id_(dump_json(run.at("id"))) {
  if (const std::string dir = client::text_at(run, "dir"); !dir.empty()) file_ = fs::path(dir) / folder::log;
  update();
}

bool LogView::update() {
  if (rows_below_ > 0 || Clock::now() < next_look_) return false;
  next_look_ = Clock::now() + std::chrono::milliseconds(300);
  const std::string stamp = file_stamp(file_);
  if (std::exchange(stamp_, stamp) == stamp) return false;
  client::LogTail log = client::read_log_tail(file_);
  lines_ = std::move(log.lines);
  if (!log.is_whole) lines_.insert(lines_.begin(), fmt("`engine logs {}` has the earlier lines.", id_));
  if (lines_.empty()) lines_.emplace_back("It has printed nothing.");
  wrapped_to_ = 0;
  return true;
}

void LogView::scroll(int64_t lines) { rows_below_ = std::max<int64_t>(rows_below_ - lines, 0); }

Element LogView::draw(int width, int height) {
  if (std::exchange(wrapped_to_, width) != width) {
    rows_.clear();
    for (const auto& line : lines_) std::ranges::move(wrapped(line, width - 2), std::back_inserter(rows_));
  }
  const int64_t first_at_end = std::max<int64_t>(std::ssize(rows_) - (height - 1), 0);
  rows_below_ = std::min(rows_below_, first_at_end);
  const std::string place = rows_below_ == 0 ? " following ─" : fmt(" {} below ─", count_of(rows_below_, "line"));
  const std::string title = clipped(fmt("Log of {} ", title_), width - width_of(place) - 2);
  Elements shown{hbox({text("─ ") | dim, text(title) | bold,
                       text(repeated("─", width - 2 - width_of(title) - width_of(place)) + place) | dim})};
  for (int64_t index = first_at_end - rows_below_; index < std::ssize(rows_) - rows_below_; ++index)
    shown.push_back(left(" " + rows_[index], width));
  return vbox(std::move(shown)) | size(HEIGHT, EQUAL, height);
}

}  // namespace engine::top
