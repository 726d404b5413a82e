#pragma once

#include <algorithm>

#include "os/machine.hpp"
#include "runs/runs.hpp"

namespace engine {

/// The supervisor's share of open files. Running out would fail whatever next opened one, so some are kept back.
struct DescriptorBudget {
  static constexpr size_t least_limit = 64;

  int64_t workers = 0;
  int64_t clients = 0;

  /// How many more clients could connect.
  int64_t spare() const {
    return static_cast<int64_t>(std::min<size_t>(descriptor_limit(), INT32_MAX)) - own - (for_a_worker * workers) -
           clients;
  }

  /// Whether a worker could start, leaving room for a client that comes to stop one. If not, the run says so. The first
  /// always can, or clients that wait for runs would keep those from starting.
  bool admits(Run& run, Runs& runs) const {
    if (workers == 0 || spare() - kept_for_clients >= for_a_worker) return true;
    runs.explain_wait(run, Reason::waiting_for_slot,
                      "The supervisor may open no more files. Raise `ulimit -Hn` before it next starts.");
    return false;
  }

 private:
  // The loop's, the store's and the pool's, and a plugin host or two.
  static constexpr int64_t own = 38;
  static constexpr int64_t for_a_worker = 3;
  static constexpr int64_t kept_for_clients = 8;
};

}  // namespace engine
