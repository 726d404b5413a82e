#include "plugin/fork_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <deque>
#include <map>

#include "os/process.hpp"
#include "os/socket.hpp"
#include "plugin/library.hpp"
#include "protocol/host_packet.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using wire::HostPacket;

class ForkServer {
 public:
  ForkServer(Fd socket, const std::function<void(int, WarmStart)>& work) : socket_(std::move(socket)), work_(work) {
    // Before any plugin can start a thread, which would otherwise take the signal.
    sigset_t signals;
    ::sigemptyset(&signals);
    ::sigaddset(&signals, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &signals, nullptr);
    exits_ = Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!exits_) throw_errno("cannot watch for exits");
    adopt_orphans();
  }

  void run() {
    while (socket_ || !tickets_.empty()) {
      std::array<pollfd, 3> watched{
          {{socket_.get(), POLLIN, 0}, {exits_.get(), POLLIN, 0}, {warm_.descriptor(), POLLIN, 0}}};
      const Seconds patience = warm_.worth_waiting().value_or(Seconds(0));
      if (::poll(watched.data(), watched.size(),
                 waiting_.empty() ? -1 : 1 + static_cast<int>(patience.count() * 1000)) < 0)
        continue;
      if (watched[2].revents != 0) warm_.hear();
      if (watched[1].revents != 0) reap();
      if (watched[0].revents != 0) answer();
      for (; !waiting_.empty() && !warm_.worth_waiting(); waiting_.pop_front())
        start(waiting_.front().first, waiting_.front().second);
    }
  }

 private:
  void answer() {
    HostPacket request;
    Fd stream;
    if (!receive_packet(socket_.get(), &request, sizeof request, stream)) {
      socket_ = Fd();
      waiting_.clear();
      warm_.retire();
    } else if (request.kind == HostPacket::Kind::kill) {
      if (tickets_.contains(request.pid)) ::kill(request.pid, SIGKILL);
    } else {
      waiting_.emplace_back(request, std::move(stream));
    }
  }

  void start(const HostPacket& request, const Fd& stream) {
    // For a run by itself, a warm interpreter would only take memory.
    const bool wants_warmth = request.work == HostPacket::Work::one_of_many_scripts ||
                              (request.work == HostPacket::Work::script && std::exchange(has_run_script_, true));
    pid_t pid = warm_.make_worker(stream);
    if (pid == 0) pid = start_worker(stream, warm_.cold_start(wants_warmth));
    if (pid > 0) tickets_[pid] = request.ticket;
    tell({HostPacket::Kind::forked, request.ticket, pid, pid > 0 ? 0 : errno});
  }

  pid_t start_worker(const Fd& stream, WarmStart warm) const {
    // A fork would leave the plugin's other threads behind, and their locks held for ever.
    if (count_threads() > 1) {
      return spawn({.arguments = {program_directory() / "engine-worker", "--socket"},
                    .environment = current_environment(),
                    .descriptors = {-1, STDOUT_FILENO, STDERR_FILENO, stream.get()}});
    }
    std::fflush(nullptr);
    const pid_t pid = ::fork();
    if (pid != 0) return pid;
    ::setsid();
    reset_signals();
    ::dup2(stream.get(), wire::inherited_socket);
    if (warm.offer) {
      const int offer = warm.offer.release();
      ::dup3(offer, wire::spare_socket, O_CLOEXEC);
      warm.offer = Fd(wire::spare_socket);
    }
    close_descriptors_from((warm.offer ? wire::spare_socket : wire::inherited_socket) + 1);
    work_(wire::inherited_socket, std::move(warm));
    ::_exit(1);
  }

  void reap() {
    std::string drained;
    read_some(exits_.get(), drained);
    std::vector<HostPacket> ended;
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      remove_openmp_registration(pid);
      warm_.on_reaped(pid);
      if (const auto ticket = tickets_.extract(pid))
        ended.push_back({HostPacket::Kind::exited, ticket.mapped(), pid, status});
    }
    // A living worker adopts its own orphans, so any other child here has outlived its worker.
    kill_children([&](pid_t child) { return tickets_.contains(child) || warm_.is_process(child); });
    for (const HostPacket& packet : ended) tell(packet);
  }

  void tell(const HostPacket& packet) const { send_packet(socket_.get(), &packet, sizeof packet); }

  Fd socket_;
  Fd exits_;
  const std::function<void(int, WarmStart)>& work_;
  WarmInterpreter warm_;
  std::deque<std::pair<HostPacket, Fd>> waiting_;
  bool has_run_script_ = false;
  std::map<pid_t, int32_t> tickets_;
};

}  // namespace

void serve_forks(Fd socket, const std::string& plugin_file,
                 const std::function<void(int stream, WarmStart warm)>& work) {
  ::fcntl(socket.get(), F_SETFD, FD_CLOEXEC);
  ForkServer server(std::move(socket), work);
  // Nothing else bounds what a plugin prints here as it loads.
  rlimit file_size{};
  ::getrlimit(RLIMIT_FSIZE, &file_size);
  const rlimit while_loading{std::min(file_size.rlim_cur, rlim_t{256} << 20U), file_size.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &while_loading);
  try {
    if (!plugin_file.empty()) Library::load(plugin_file);
  } catch (const std::exception& error) {
    // Each worker will meet the same error, and report it on its own stream.
    std::fprintf(stderr, "%s: %s\n", plugin_file.c_str(), error.what());
  }
  ::setrlimit(RLIMIT_FSIZE, &file_size);
  server.run();
  remove_openmp_registration(::getpid());
}

void remove_openmp_registration(int pid) {
  ::unlink(fmt("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", pid, ::getuid()).c_str());
}

}  // namespace engine
