#include "top/screen.hpp"

#include <poll.h>
#include <unistd.h>

#include <ftxui/component/component.hpp>
#include <ftxui/component/loop.hpp>
#include <ftxui/component/screen_interactive.hpp>
#include <ftxui/screen/terminal.hpp>

#include "top/view.hpp"

namespace engine::top {
namespace {

// How long a key may wait, and how often news alone redraws the screen.
constexpr Seconds turn{0.02};
constexpr std::chrono::milliseconds frame{120};

bool terminal_is_gone() {
  pollfd watched{STDIN_FILENO, 0, 0};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace

void run_screen() {
  View view;
  auto screen = ftxui::ScreenInteractive::Fullscreen();
  // So that the mouse still selects text.
  screen.TrackMouse(false);
  const auto draw = [&] {
    const auto [width, height] = ftxui::Terminal::Size();
    return view.draw(width, height);
  };
  const auto press = [&](const ftxui::Event& event) {
    if (event != ftxui::Event::Custom && !event.is_mouse()) view.press(event);
    return true;
  };
  ftxui::Loop loop(&screen, ftxui::CatchEvent(ftxui::Renderer(draw), press));
  bool has_news = false;
  for (auto drawn = Clock::now(); !loop.HasQuitted() && !view.is_finished() && !terminal_is_gone();) {
    has_news = view.update(turn) || has_news;
    if (has_news && Clock::now() - drawn >= frame) {
      screen.PostEvent(ftxui::Event::Custom);
      has_news = false;
      drawn = Clock::now();
    }
    loop.RunOnce();
  }
}

}  // namespace engine::top
