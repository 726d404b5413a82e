#include "launch/plugin_host.hpp"

#include <sys/socket.h>

#include <csignal>

#include "os/files.hpp"
#include "os/socket.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using wire::HostPacket;

constexpr Seconds idle_lifetime{60};

}  // namespace

std::shared_ptr<PluginHost> PluginHost::start(Loop& loop, const std::string& plugin_file,
                                              const Environment& environment, Fd output) {
  auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
  const int pid = spawn({.arguments = {program_directory() / "engine-worker", "--host", plugin_file},
                         .environment = environment,
                         .descriptors = {-1, output.get(), output.get(), theirs.get()}});
  auto host = std::make_shared<PluginHost>(loop, std::move(ours), std::move(output), pid);
  loop.spawn(listen(host));
  return host;
}

PluginHost::PluginHost(Loop& loop, Fd socket, Fd output, int pid)
    : socket_(loop.context(), socket.release()), output_(std::move(output)), pid_(pid), expiry_(loop) {
  socket_.non_blocking(true);
}

bool PluginHost::has_worker(int pid) const {
  return std::ranges::any_of(workers_, [pid](const auto& entry) { return entry.second->pid() == pid; });
}

void PluginHost::fork(const std::shared_ptr<LocalWorker>& worker, Fd its_stream, HostPacket::Work work) {
  const int32_t ticket = ++last_ticket_;
  workers_[ticket] = worker;
  worker->killer = [this, ticket] { kill(ticket); };
  expiry_.cancel();
  send({.kind = HostPacket::Kind::fork, .ticket = ticket, .work = work}, std::move(its_stream));
}

void PluginHost::kill(int32_t ticket) {
  if (const int pid = workers_.at(ticket)->pid(); pid != 0) {
    send({HostPacket::Kind::kill, ticket, pid});
    return;
  }
  // A host that has never answered may be hanging in the plugin's start-up code.
  if (!has_answered_ && workers_.size() == 1) {
    doomed_ = true;
    ::kill(pid_, SIGKILL);
  }
  finish(ticket, {std::nullopt, "was given up on while its plugin was still loading"});
}

void PluginHost::finish(int32_t ticket, const Exit& exit) {
  const auto worker = workers_.extract(ticket);
  if (workers_.empty()) expiry_.set(idle_lifetime, [this] { socket_.close(); });
  if (worker) worker.mapped()->on_exited(exit);
}

Task<> PluginHost::listen(std::shared_ptr<PluginHost> self) {
  for (bool open = true; open;) open = co_await until_readable(self->socket_) && self->read_packets();
  self->doomed_ = true;
}

bool PluginHost::read_packets() {
  HostPacket packet;
  for (Fd unused; socket_.is_open() && receive_packet(socket_.native_handle(), &packet, sizeof packet, unused);) {
    has_answered_ = true;
    if (packet.kind == HostPacket::Kind::exited) {
      finish(packet.ticket, {packet.status, ""});
    } else if (packet.pid < 0) {
      finish(packet.ticket, {std::nullopt, "could not be started: " + std::generic_category().message(packet.status)});
    } else if (workers_.contains(packet.ticket)) {
      workers_.at(packet.ticket)->on_forked(packet.pid);
    }
  }
  return errno == EAGAIN;
}

void PluginHost::send(HostPacket packet, Fd attached) {
  outbox_.push_back({packet, std::move(attached)});
  if (outbox_.size() == 1) flush();
}

void PluginHost::flush() {
  for (; !outbox_.empty(); outbox_.pop_front()) {
    const Outgoing& next = outbox_.front();
    if (!send_packet(socket_.native_handle(), &next.packet, sizeof next.packet, next.attached.get()) &&
        errno == EAGAIN) {
      socket_.async_wait(asio::posix::stream_descriptor::wait_write,
                         [self = shared_from_this()](const boost::system::error_code&) { self->flush(); });
      return;
    }
  }
}

std::vector<std::shared_ptr<LocalWorker>> PluginHost::on_exited(int status) {
  doomed_ = true;
  read_packets();
  socket_.close();
  std::vector<std::shared_ptr<LocalWorker>> survivors;
  const std::string log_tail = last_lines(fmt("/proc/self/fd/{}", output_.get()), 10);
  for (const auto& [ticket, worker] : std::exchange(workers_, {})) {
    if (worker->pid() != 0) {
      survivors.push_back(worker);
      continue;
    }
    worker->on_exited(
        {std::nullopt, fmt("could not be started: the process that loads its plugin {}{}{}", describe_exit(status),
                           log_tail.empty() ? "" : ", after printing:\n", log_tail)});
  }
  return survivors;
}

}  // namespace engine
