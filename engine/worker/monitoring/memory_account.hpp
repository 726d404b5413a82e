#pragma once

#include <atomic>

#include "worker/abi/model.hpp"
#include "worker/supervisor_channel.hpp"

namespace engine {

/// Turns the run's reservation into a limit for the model's allocator, and the allocator's figures into the run's.
/// On a CPU they differ by the rest of the process. On a GPU they differ by the context, which the supervisor adds.
class MemoryAccount {
 public:
  MemoryAccount(const wire::Job& job, SupervisorChannel& channel, const Host& host, Model& model);

  /// Any thread. The allocator's new limit, after asking for more if `bytes` is over it.
  uint64_t reserve(uint64_t bytes);
  void apply_limit();
  /// Takes in a program's own figures, which stand for the model's, and answers with its terms.
  void share_card(engine_program_card& card);

  /// Reports the footprint of the steps so far.
  void measure();
  void fill_in(wire::Progress& progress);
  void fill_in(wire::Shortage& shortage) const;

 private:
  engine_memory_usage usage() const { return model_.counts_memory() ? model_.memory_usage() : of_program_; }
  Bytes allowance() const { return channel_.limit() - overhead_; }

  SupervisorChannel& channel_;
  const Host& host_;
  Model& model_;
  bool on_gpu_;
  bool is_choosing_;
  double share_;  ///< of the process that counts against each device
  std::atomic<Bytes> overhead_{Bytes()};
  std::atomic<Bytes> refused_{Bytes()};
  engine_memory_usage of_program_{};
  wire::CardUse told_;
  Clock::time_point told_at_;
};

}  // namespace engine
