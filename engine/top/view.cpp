#include "top/view.hpp"

#include "client/describe.hpp"
#include "text/format.hpp"
#include "top/panels.hpp"

namespace engine::top {
namespace {

using namespace ftxui;
using client::text_at;

constexpr std::chrono::seconds notice_time{6};
constexpr int64_t all_the_way = INT32_MAX;

struct Action {
  char key;
  const char* operation;
  const char* question;  ///< for those that cannot always be undone
};
constexpr std::array<Action, 4> actions{
    {{'s', "stop", "Stop"}, {'e', "early-stop", "Early-stop"}, {'p', "pause", nullptr}, {'r', "resume", nullptr}}};

/// As many as fit.
Element key_hints(const std::vector<std::pair<std::string, std::string>>& hints, int width) {
  Elements parts;
  for (const auto& [key, meaning] : hints) {
    width -= width_of(key) + width_of(meaning) + 3;
    if (width < -1) break;
    parts.push_back(text(" " + key) | bold);
    parts.push_back(text(fmt(" {} ", meaning)) | dim);
  }
  return hbox(std::move(parts));
}

}  // namespace

bool View::update(Seconds period) {
  bool changed = board_.update(period);
  if (log_ && log_->update()) changed = true;
  if (std::exchange(notice_, board_.notice) != board_.notice) notice_since_ = Clock::now();
  if (!notice_.empty() && !board_.notice_is_error && Clock::now() - notice_since_ > notice_time) {
    board_.notice.clear();
    changed = true;
  }
  return changed;
}

Element View::header(int width) const {
  Elements parts{text(" engine top ") | bold};
  if (!board_.is_connected()) {
    parts.push_back(left(" The supervisor has ended. This goes on when there is one again.", width - 12) |
                    color(Color::Red));
    return hbox(std::move(parts));
  }
  for (const char* state : {"running", "queued", "paused", "failed", "completed", "stopped", "pruned"}) {
    const int64_t count = client::integer_at(board_.counts, state);
    const std::string words = count > 0 ? fmt("  {} {}", count, state) : "";
    width -= width_of(words);
    if (width >= 12) parts.push_back(text(words) | state_color(state));
  }
  return hbox(std::move(parts));
}

Element View::footer(int width) const {
  if (confirmation_) {
    return hbox({text(clipped(" " + confirmation_->text, width - 16)) | bold | color(Color::Yellow), text(" "),
                 key_hints({{"y", "yes"}, {"n", "no"}}, 16)});
  }
  if (log_) return key_hints({{"Esc", "back"}, {"↑↓", "scroll"}, {"Home", "first"}, {"End", "follow"}}, width);
  Elements lines;
  if (is_typing_ || !board_.search.empty()) {
    lines.push_back(hbox({text(" Filter: ") | dim, text(clipped(board_.search, width - 10)),
                          is_typing_ ? text(" ") | inverted : text("")}));
  }
  if (!board_.notice.empty()) {
    auto words = wrapped(board_.notice, width - 2);
    words.resize(std::min<size_t>(words.size(), 3));
    for (const auto& line : words)
      lines.push_back(left(" " + line, width) | color(board_.notice_is_error ? Color::Red : Color::Cyan));
  }
  if (is_typing_) {
    lines.push_back(key_hints({{"Enter", "keep"}, {"Esc", "clear"}, {"Try", "mlp failed s3 val_loss<0.3"}}, width));
  } else {
    lines.push_back(key_hints({{"q", "quit"},
                               {"s", "stop"},
                               {"e", "early-stop"},
                               {"p", "pause"},
                               {"r", "resume"},
                               {"l", "log"},
                               {"/", "filter"},
                               {"↑↓", "move"},
                               {"S E P R", "the whole sweep"}},
                              width));
  }
  return vbox(std::move(lines));
}

Element View::draw(int width, int height) {
  if (width < 40 || height < 8) return text(clipped("The window is too small.", width));
  const Element keys = footer(width);
  keys->ComputeRequirement();
  int room = height - 1 - keys->requirement().min_y;
  if (log_) {
    page_ = room - 1;
    return vbox({header(width), log_->draw(width, room), keys});
  }
  Elements parts = device_rows(board_, width, std::max(height / 5, 1));
  room -= static_cast<int>(parts.size());
  const int details = height < 16 || board_.total == 0 ? 0 : std::clamp(height / 4, 5, 10);
  parts.insert(parts.begin(), header(width));
  if (height >= 20) {
    parts.insert(parts.begin() + 1, text(""));
    parts.push_back(text(""));
    room -= 2;
  }
  page_ = std::max(room - details - 1, 1);
  parts.push_back(run_table(board_, width, page_ + 1));
  if (details > 0) parts.push_back(run_details(board_, width, details));
  parts.push_back(keys);
  return vbox(std::move(parts));
}

std::optional<int64_t> View::movement(const Event& key) const {
  if (key == Event::ArrowDown || key == Event::j) return 1;
  if (key == Event::ArrowUp || key == Event::k) return -1;
  if (key == Event::PageDown) return page_;
  if (key == Event::PageUp) return -page_;
  // tmux and the Linux console have their own codes for these two.
  if (key == Event::End || key == Event::G || key.input() == "\x1b[4~") return all_the_way;
  if (key == Event::Home || key == Event::g || key.input() == "\x1b[1~") return -all_the_way;
  return std::nullopt;
}

void View::press(const Event& key) {
  if (board_.notice_is_error) board_.notice.clear();
  const auto distance = movement(key);
  if (confirmation_) {
    if (key == Event::y || key == Event::Y) board_.act(confirmation_->operation, confirmation_->id);
    confirmation_.reset();
  } else if (is_typing_) {
    type(key);
  } else if (log_) {
    if (distance) log_->scroll(*distance);
    if (key == Event::Escape || key == Event::q || key == Event::l) log_.reset();
  } else if (distance) {
    board_.move_cursor(*distance);
  } else {
    command(key);
  }
}

void View::type(const Event& key) {
  std::string words = key == Event::Escape ? "" : board_.search;
  if (key.is_character()) words += key.character();
  if (key == Event::Backspace) {
    while (!words.empty() && (static_cast<unsigned char>(words.back()) & 0xC0U) == 0x80U) words.pop_back();
    if (!words.empty()) words.pop_back();
  }
  if (words != board_.search) board_.search_for(words);
  is_typing_ = key != Event::Return && key != Event::Escape;
}

void View::command(const Event& key) {
  is_finished_ = is_finished_ || key == Event::q;
  is_typing_ = key == Event::Character('/');
  if (key == Event::Escape && !board_.search.empty()) board_.search_for("");
  const json::value& run = board_.selected();
  if (run.is_null()) return;
  if (key == Event::l || key == Event::Return) log_.emplace(run);
  for (const Action& action : actions) {
    const bool of_sweep = key == Event::Character(static_cast<char>(action.key - 'a' + 'A'));
    const json::value& id = run.at(of_sweep ? "sweep" : "id");
    if ((key != Event::Character(action.key) && !of_sweep) || id.is_null()) continue;
    if (action.question == nullptr) {
      board_.act(action.operation, id);
    } else {
      const std::string subject = of_sweep ? "the whole of sweep " + text_of(id) : client::run_title(run);
      const bool loses_work =
          action.key == 's' && text_at(run, "state") == "running" && member(run, "can_resume") != json::value(true);
      confirmation_ = Confirmation{fmt("{} {}?{}", action.question, subject, loses_work ? " It cannot resume." : ""),
                                   action.operation, id};
    }
  }
}

}  // namespace engine::top
