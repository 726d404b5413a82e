#pragma once

#include <map>
#include <random>

#include "loop/loop.hpp"

namespace engine::simulation {

/// Simulated time and chance. Everything that happens is an event here, so a seed decides it all.
class Timeline {
 public:
  explicit Timeline(uint64_t seed) : random_(seed) {}

  Seconds now() const { return now_; }

  /// It does not happen if `owner` is gone by then.
  void after(Seconds delay, std::weak_ptr<void> owner, std::function<void()> call) {
    events_.emplace(now_ + std::max(delay, Seconds(0)), Event{std::move(owner), std::move(call)});
  }

  /// False if there is none left.
  bool play_next() {
    if (events_.empty()) return false;
    const auto next = events_.extract(events_.begin());
    if (const auto owner = next.mapped().owner.lock()) {
      now_ = next.key();
      next.mapped().call();
    }
    return true;
  }

  // The standard's distributions differ between libraries.
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % static_cast<uint64_t>(most - least + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  Seconds milliseconds(int64_t least, int64_t most) { return std::chrono::milliseconds(between(least, most)); }

 private:
  struct Event {
    std::weak_ptr<void> owner;
    std::function<void()> call;
  };

  std::mt19937_64 random_;
  Seconds now_{};
  std::multimap<Seconds, Event> events_;
};

class SimulatedLoop final : public Loop {
 public:
  explicit SimulatedLoop(Timeline& timeline) : timeline_(timeline) {}

  Clock::time_point now() const override {
    return Clock::time_point(std::chrono::duration_cast<Clock::duration>(timeline_.now()));
  }
  double unix_time() const override { return 1e9 + timeline_.now().count(); }

  Timer call_after(Seconds delay, std::function<void()> call) override {
    Timer timer = std::make_shared<bool>();
    timeline_.after(delay, timer, std::move(call));
    return timer;
  }

  /// Runs what the last event set going. An exception that escapes a handler is let out.
  void catch_up() {
    context().restart();
    context().poll();
  }

 private:
  void start_blocking(std::function<void()> work) override {
    timeline_.after(timeline_.milliseconds(5, 40), lifetime_, std::move(work));
  }

  Timeline& timeline_;
  std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
};

}  // namespace engine::simulation
