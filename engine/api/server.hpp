#pragma once

#include "api/backend.hpp"
#include "api/events.hpp"

namespace engine {

/// The control socket: requests in, and answers out. It also decides when the supervisor leaves.
class Server {
 public:
  Server(Backend backend, const Config& config, DescriptorBudget& descriptors, EventStream& events, fs::path socket,
         bool stays);

  void listen();
  /// Stops listening and ends the loop, once those who are waiting have their answers.
  Task<> close_when_answered();

  /// The same, at once.
  void close();
  /// With a request that its client could not simply make again.
  bool is_busy() const { return unanswered_ > waiting_; }

 private:
  bool is_unwanted() const;
  /// Leaves soon, if there is nothing to do and nobody is connected.
  void consider_leaving();
  Task<> watch_for_idleness();
  Task<> leave_when_recorded();
  Task<> accept();
  ConnectionPtr admit(Fd socket);
  Task<> converse(ConnectionPtr connection);
  Task<> answer(ConnectionPtr connection, std::string line);

  Backend backend_;
  const Config& config_;
  DescriptorBudget& descriptors_;
  EventStream& events_;
  fs::path socket_;
  bool stays_;
  asio::posix::stream_descriptor listener_;
  Alarm idle_;
  int unanswered_ = 0;
  int waiting_ = 0;  ///< those of them that are `wait`
};

}  // namespace engine
