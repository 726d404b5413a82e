#pragma once

#include "os/resources.hpp"
#include "scheduler/compute.hpp"

namespace engine {

/// Follows how much compute one attempt takes. At first it goes by what runs like it took.
class ComputeMeter {
 public:
  ComputeMeter(const ComputeShare& remembered, int threads);

  /// `total` counts from the start of the attempt's processes, which was `age` ago.
  void add(ProcessorTime total, Seconds age);
  /// Leaves out all before the next reading: its start-up, or the time before it was adopted.
  void start_afresh() { starts_afresh_ = is_past_start_ = true; }

  /// What it has shown itself.
  ComputeShare measured() const { return {mean_cores_, pace.share}; }
  /// What to count against its devices now.
  scheduler::Compute counted() const;
  /// The cores that it has lately had.
  double cores_in_use() const { return cores_in_use_; }

  scheduler::Pace pace;

 private:
  ComputeShare remembered_;
  int threads_;
  std::optional<double> mean_cores_;
  double recent_cores_ = 0;
  double cores_in_use_ = 0;
  bool starts_afresh_ = false;
  bool is_past_start_ = false;
  ProcessorTime at_last_window_;
  Seconds last_window_{};
  // Since it started, or started afresh.
  Seconds since_{};
  Seconds ran_{};
  Seconds waited_{};
  Seconds watched_for_{};
};

/// Averages a card's utilization over each second in which the same runs have trained on it.
class UtilizationWindow {
 public:
  /// Gives the mean when such a second is over.
  std::optional<double> add(double utilization, const std::vector<RunId>& training, Clock::time_point now);

 private:
  std::vector<RunId> training_;
  Clock::time_point began_;
  double sum_ = 0;
  int count_ = 0;
};

}  // namespace engine
