#pragma once

#include <boost/asio/posix/stream_descriptor.hpp>
#include <string>

#include "loop/loop.hpp"
#include "os/fd.hpp"

namespace engine {

/// A stream socket, or a named pipe, on the loop. Sending never waits for the other end.
class Channel {
 public:
  Channel(Loop& loop, Fd socket);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(); }

  /// Waits for bytes, and appends them to `buffer`. False once the stream has ended or is closed.
  Task<bool> receive(std::string& buffer);
  /// Appends all that has already arrived.
  void drain(std::string& buffer);

  /// What cannot be sent is dropped once the other end is gone.
  void send(std::string_view bytes);
  size_t backlog() const { return state_->outbox.size() - state_->sent; }
  Task<> until_sent();

  /// The other end has closed both directions.
  bool is_gone() const;
  void close();

 private:
  struct State {
    State(Loop& loop, Fd fd) : socket(loop.context(), fd.release()), emptied(loop) {}

    asio::posix::stream_descriptor socket;
    Signal emptied;
    std::string outbox;
    size_t sent = 0;
  };

  static void flush(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_;
};

/// Resumes when there is something to read, or an end. False if the descriptor was closed here.
Task<bool> until_readable(asio::posix::stream_descriptor& descriptor);

}  // namespace engine
