#pragma once

#include "worker/abi/chain.hpp"
#include "worker/fit/loop_state.hpp"
#include "worker/monitoring/memory_account.hpp"

namespace engine {

/// The requests to stop a run, and its first failure. The callbacks are told of each.
class StopRequests {
 public:
  StopRequests(Chain& chain, const MemoryAccount& memory, const LoopState& state)
      : chain_(chain), memory_(memory), state_(state) {}

  void add(const StopRequest& request);
  void add_from_plugin(const engine_stop& request);
  void add_current_exception();

  /// The most severe that can be obeyed now and has at least the outcome `least`, or null.
  const StopRequest* due(bool epoch_is_over, wire::Outcome least) const;
  const StopRequest* first(wire::Outcome outcome) const;
  bool empty() const { return requests_.empty(); }
  const std::optional<wire::Ended>& failure() const { return failure_; }

  /// Requests to finish go into checkpoints.
  std::vector<StopRequest> finishing() const;
  void forget_finishing() {
    std::erase_if(requests_, [](const StopRequest& request) { return request.outcome == wire::Outcome::finish; });
  }
  void restore() { requests_ = state_.finishing; }

 private:
  Chain& chain_;
  const MemoryAccount& memory_;
  const LoopState& state_;
  std::vector<StopRequest> requests_;
  std::optional<wire::Ended> failure_;
};

engine_stop to_abi(const StopRequest& request);

}  // namespace engine
