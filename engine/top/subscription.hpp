#pragma once

#include "client/client.hpp"

namespace engine::top {

/// A subscription to the supervisor that never waits for an answer, and that outlasts the supervisor.
class Subscription {
 public:
  using OnResult = std::function<void(const json::value&)>;
  using OnRefusal = std::function<void(const std::string&)>;

  /// Starts a supervisor if there is none. Later it only waits for one, or `engine shutdown` would be undone.
  explicit Subscription(OnResult on_event);

  bool is_connected() const { return client_.has_value(); }
  void ask(const std::string& operation, json::object body, OnResult on_result, OnRefusal on_refusal);
  /// Handles what arrives in that time.
  void listen(Seconds period);

 private:
  void subscribe();
  void lose(const std::string& why);

  OnResult on_event_;
  std::optional<client::Client> client_;
  std::map<int64_t, std::pair<OnResult, OnRefusal>> asked_;
  Clock::time_point next_try_;
};

/// When to ask a question again: once its answer may have changed, and never so often as to keep the supervisor busy.
class RefreshTimer {
 public:
  explicit RefreshTimer(Seconds least_rest) : least_rest_(least_rest) {}

  void invalidate() { is_stale_ = true; }
  /// For a question that the user has just changed.
  void hurry();
  /// True if it is time to ask. Call `answered` then.
  bool begin();
  void answered();

 private:
  Seconds least_rest_;
  Seconds rest_{};
  Clock::time_point since_;
  bool is_stale_ = true;
  bool is_asked_ = false;
  bool is_hurried_ = false;
};

}  // namespace engine::top
