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
      if (const auto function = member.hooks.*hook; function != nullptr && member.is_active())
        enter(member, [&] { return function(member.self); });
    }
  }

  /// "" if a callback took the command; otherwise why not.
  std::string deliver(const std::string& name, const json::object& arguments);
  void announce_stop(const engine_stop& request);
  /// Every callback hears of the end, even after one of them has failed; the first failure is then thrown.
  void end(const engine_stop& ending) { end_those(ending, false); }
  void log(const StepRecord& row);
  void announce_weights(const std::string& path);

  // The callbacks that have a `monitor` live for one of a script's fits.
  void end_monitors(const engine_stop& ending) { end_those(ending, true); }
  /// For a run that resumes between two fits.
  void mark_monitors_ended();
  /// Gives the names of those that had ended, and are now new.
  std::vector<std::string> renew_monitors();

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
    bool has_ended = false;

    bool is_active() const { return created && !has_ended; }
    bool is_monitor() const { return engine::member(*options, "monitor").is_string(); }
  };

  void end_those(const engine_stop& ending, bool monitors_only);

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
