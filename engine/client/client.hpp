#pragma once

#include <functional>
#include <map>
#include <optional>

#include "home/home.hpp"
#include "run/units.hpp"
#include "text/json.hpp"

namespace engine::client {

/// The descriptor on which a supervisor started in the background says why it could not start.
inline constexpr int startup_report = 3;

/// A connection to the supervisor.
class Client {
 public:
  /// Starts a supervisor if there is none.
  Client();
  /// Nothing if there is none.
  static std::optional<Client> if_running();

  /// Sends a request and waits for its result. The supervisor's refusal is thrown.
  json::value call(const std::string& operation, json::object body = {});

  /// If the supervisor crashes or is upgraded meanwhile, a request that can safely be made twice is made to the next.
  /// The same in two halves. `result` gives nothing if `patience` runs out or a signal arrives first.
  int64_t send(const std::string& operation, json::object body);
  std::optional<json::value> result(int64_t request, Seconds patience);

  /// If so, it takes only `ls`, `stop`, `pause`, `wait` and `shutdown`.
  bool is_with_an_older_engine() const;
  void wait_for_hangup();
  /// For a caller that has an event loop. Nothing may be under way.
  Fd release() && { return std::move(socket_); }

  /// Events are handled while a result is waited for.
  std::function<void(const json::value&)> on_event;

 private:
  explicit Client(std::nullptr_t) {}
  bool connect(const Home& home);
  bool reconnect();
  void write(std::string_view bytes) const;
  std::optional<json::value> next_message(Seconds patience);

  fs::path home_;
  Fd socket_;
  std::string buffer_;
  size_t searched_ = 0;
  json::value hello_;
  int64_t last_request_ = 0;
  std::map<int64_t, json::value> replies_;
  std::map<int64_t, std::string> repeatable_;  ///< the lines of those that are unanswered, and of a subscription
  int64_t subscription_ = 0;
};

/// This process's directory, environment and umask, for the requests that start work.
json::value this_caller();

}  // namespace engine::client
