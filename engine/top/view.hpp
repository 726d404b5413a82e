#pragma once

#include <ftxui/component/event.hpp>

#include "top/log_view.hpp"

namespace engine::top {

/// The whole screen, and what the keys do.
class View {
 public:
  /// True if it should be drawn again.
  bool update(Seconds period);
  Element draw(int width, int height);
  void press(const ftxui::Event& key);

  bool is_finished() const { return is_finished_; }

 private:
  /// It names its subject, so the answer is about that run even if the list moves meanwhile.
  struct Confirmation {
    std::string text;
    std::string operation;
    json::value id;
  };

  void type(const ftxui::Event& key);
  void command(const ftxui::Event& key);
  std::optional<int64_t> movement(const ftxui::Event& key) const;
  Element header(int width) const;
  Element footer(int width) const;

  Board board_;
  std::optional<LogView> log_;
  std::optional<Confirmation> confirmation_;
  bool is_typing_ = false;
  bool is_finished_ = false;
  int page_ = 1;
  std::string notice_;
  Clock::time_point notice_since_;
};

}  // namespace engine::top
