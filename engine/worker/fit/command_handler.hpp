#pragma once

#include "text/format.hpp"
#include "worker/abi/chain.hpp"
#include "worker/fit/loop_state.hpp"
#include "worker/monitoring/memory_account.hpp"

namespace engine {

/// Delivers the supervisor's commands to the callbacks, and replays each earlier `engine set` where it took effect.
class CommandHandler {
 public:
  CommandHandler(const wire::Job& job, SupervisorChannel& channel, Chain& chain, MemoryAccount& memory,
                 LoopState& state)
      : channel_(channel), chain_(chain), memory_(memory), state_(state), to_replay_(job.changes) {}

  void poll() {
    for (auto change = to_replay_.begin(); change != to_replay_.end();) {
      if (change->at && *change->at > state_.position()) {
        ++change;
        continue;
      }
      const wire::Command command{0, "set", {{"key", change->key}, {"value", change->value}}, change->serial};
      const bool superseded = state_.last_change[change->key] >= change->serial;
      change = to_replay_.erase(change);
      if (!superseded) deliver(command);
    }
    if (!channel_.has_updates()) return;
    const auto commands = channel_.take_commands();
    memory_.apply_limit();
    for (const wire::Command& command : commands) deliver(command);
  }

  /// The suspension that was asked for is to be followed by a resume.
  bool is_pause() const { return is_pause_; }

 private:
  void deliver(const wire::Command& command) {
    if (command.name == "pause" || command.name == "stop") {
      is_pause_ = command.name == "pause";
      Host::log(fmt("Asked to {}.", command.name));
    }
    const std::string error = chain_.deliver(command.name, command.arguments);
    if (command.change != 0 && error.empty())
      state_.last_change[text_of(member(command.arguments, "key"))] = command.change;
    if (command.ticket != 0 || command.change != 0)
      channel_.send(wire::CommandDone{command.ticket, command.change, state_.position(), error});
  }

  SupervisorChannel& channel_;
  Chain& chain_;
  MemoryAccount& memory_;
  LoopState& state_;
  std::vector<Change> to_replay_;
  bool is_pause_ = false;
};

}  // namespace engine
