#pragma once

#include "launch/children.hpp"

namespace engine::slurm {

struct QueueEntry {
  std::string id;
  std::string state;
  std::string reason;
  std::optional<Seconds> time_left;
  std::optional<Seconds> time_limit;
  bool is_preempted = false;
};

/// One ENGINE_HOME's jobs, by name, with those that have lately ended.
using Listing = std::map<std::string, QueueEntry>;
Listing parse_listing(std::string_view text, const std::string& suffix);

/// Asks squeue, once for all the jobs and all who want to know.
class Queue {
 public:
  /// The jobs' names end in `suffix`.
  Queue(Loop& loop, Children& children, std::string suffix)
      : loop_(loop), children_(children), suffix_(std::move(suffix)), answered_(loop) {}

  const std::string& suffix() const { return suffix_; }

  /// How things stand at some moment after this call. Null if Slurm does not answer.
  Task<std::shared_ptr<const Listing>> look();
  /// Tries for a while, if Slurm does not answer.
  Task<> cancel(std::string name);

  /// For Slurm's programs.
  Environment environment;

 private:
  Task<> ask();

  Loop& loop_;
  Children& children_;
  std::string suffix_;
  Signal answered_;
  std::shared_ptr<const Listing> latest_;
  int64_t questions_ = 0;
  int64_t answers_ = 0;
  bool is_asking_ = false;
  Clock::time_point answered_at_;
};

/// How long one of Slurm's programs is given.
inline constexpr Seconds command_timeout{60};

}  // namespace engine::slurm
