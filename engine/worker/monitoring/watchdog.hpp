#pragma once

#include <set>

#include "run/trend.hpp"
#include "worker/abi/model.hpp"

namespace engine {

/// Notices a run whose memory or step time climbs steadily, and says so.
class Watchdog {
 public:
  Watchdog(const wire::Job& job, SupervisorChannel& channel, Host& host, Model& model)
      : job_(job), channel_(channel), host_(host), model_(model) {}

  /// After each step. Most calls only add up.
  void on_step(Clock::time_point now, Seconds taken) {
    ++steps_;
    total_ += taken;
    quickest_ = std::min(quickest_, taken);
    if (now >= overdue_ || (steps_ >= steps_between_readings && now >= affordable_)) read(now);
  }

  /// How many there will be in all, or 0 if that is not known.
  void expect_steps(double planned) { planned_steps_ = planned; }

  /// As things stand, or "".
  const std::string& warning() const { return warning_; }

 private:
  static constexpr int64_t steps_between_readings = 16;

  void read(Clock::time_point now);
  std::string of_memory(const Trend& trend, const std::string& place, Bytes capacity) const;
  std::string of_pace() const;
  double steps_left() const;
  void warn(const char* kind, const std::string& message);

  const wire::Job& job_;
  SupervisorChannel& channel_;
  Host& host_;
  Model& model_;
  Trend process_{0.01, 32e6};
  Trend card_{0.01, 32e6};
  Trend pace_{0.3, 50e-6};
  double planned_steps_ = 0;
  std::string warning_;
  std::set<std::string> recorded_;
  int readings_ = 0;

  // Since the last reading.
  int64_t steps_ = 0;
  Seconds total_{};
  Seconds quickest_ = Seconds::max();
  Clock::time_point read_at_ = Clock::now();
  Seconds kept_waiting_{};
  Clock::time_point affordable_;
  Clock::time_point overdue_ = read_at_ + std::chrono::seconds(30);
};

}  // namespace engine
