#pragma once

#include <vector>

#include "checkpoint/safetensors.hpp"
#include "plugin/library.hpp"
#include "worker/abi/host.hpp"

namespace engine {

/// A run's callbacks, in the order in which they are called: `control`, `terminate_on_nan`, then the experiment's.
class Chain {
 public:
  using Hook = engine_status (*engine_callback::*)(void*);

  Chain(const wire::Job& job, Host& host, SupervisorChannel& channel);

  bool guards_against_nan() const;

  void check();
  void create();

  void call(Hook hook) {
    for (Member& member : members_) {
      if (const auto function = member.hooks.*hook; function != nullptr && member.created)
        enter(member, [&] { return function(member.self); });
    }
  }

  /// "" if a callback took the command; otherwise why not.
  std::string deliver(const std::string& name, const json::object& arguments);
  void announce_stop(const engine_stop& request);
  /// Every callback hears of the end, even after one of them has failed; the first failure is then thrown.
  void end(const engine_stop& ending);

  void save(SafetensorsWriter& file);
  void load(SafetensorsReader& file);

  /// The callback whose hook is running, or "".
  std::string current() const { return current_ != nullptr ? current_->name : ""; }

 private:
  struct Member {
    std::string name;
    std::string key_path;
    const json::value* options = nullptr;
    engine_callback hooks{};
    void* self = nullptr;
    bool created = false;
  };

  template <class Call>
  void enter(const Member& member, const Call& call) {
    const Member* outer = std::exchange(current_, &member);
    const engine_status status = call();
    current_ = outer;
    host_.expect_ok(status, member.name, member.key_path);
  }

  Host& host_;
  SupervisorChannel& channel_;
  json::value control_options_ = json::object{{"plugin", "control"}, {"name", "control"}};
  std::vector<Member> members_;
  const Member* current_ = nullptr;
};

}  // namespace engine
