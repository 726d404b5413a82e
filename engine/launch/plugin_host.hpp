#pragma once

#include <deque>
#include <map>

#include "launch/local_worker.hpp"
#include "os/process.hpp"
#include "protocol/host_packet.hpp"

namespace engine {

/// The supervisor's end of one `engine-worker --host`.
class PluginHost : public std::enable_shared_from_this<PluginHost> {
 public:
  /// `output` takes what the process prints.
  static std::shared_ptr<PluginHost> start(Loop& loop, const std::string& plugin_file, const Environment& environment,
                                           Fd output);
  PluginHost(Loop& loop, Fd socket, Fd output, int pid);

  int pid() const { return pid_; }
  /// False once it has expired or died.
  bool takes_work() const { return socket_.is_open() && !doomed_; }
  bool has_worker(int pid) const;

  void fork(const std::shared_ptr<LocalWorker>& worker, Fd its_stream, wire::HostPacket::Work work);

  /// Its process has ended. Gives the workers that outlived it.
  std::vector<std::shared_ptr<LocalWorker>> on_exited(int status);

 private:
  struct Outgoing {
    wire::HostPacket packet;
    Fd attached;
  };

  static Task<> listen(std::shared_ptr<PluginHost> self);
  bool read_packets();
  void finish(int32_t ticket, const Exit& exit);
  void kill(int32_t ticket);
  void send(wire::HostPacket packet, Fd attached = {});
  void flush();

  asio::posix::stream_descriptor socket_;
  Fd output_;
  int pid_;
  Alarm expiry_;
  std::deque<Outgoing> outbox_;
  std::map<int32_t, std::shared_ptr<LocalWorker>> workers_;
  int32_t last_ticket_ = 0;
  bool has_answered_ = false;
  bool doomed_ = false;
};

}  // namespace engine
