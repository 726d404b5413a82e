#pragma once

#include "loop/channel.hpp"
#include "text/json.hpp"

namespace engine {

/// One client of the control socket.
struct Connection {
  Connection(Loop& loop, Fd socket) : channel(loop, std::move(socket)), answered(loop) {}

  void send(const json::value& message) { channel.send(dump_json(message, JsonStyle::strict) + "\n"); }

  Channel channel;
  bool subscribed = false;
  int unanswered = 0;
  Signal answered;
};
using ConnectionPtr = std::shared_ptr<Connection>;

}  // namespace engine
