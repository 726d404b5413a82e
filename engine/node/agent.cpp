#include "node/agent.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "node/cards.hpp"
#include "os/process.hpp"
#include "os/resources.hpp"
#include "os/socket.hpp"
#include "protocol/node_messages.hpp"

namespace engine {
namespace {

// Until the supervisor has said.
constexpr Seconds first_lease{120};
constexpr Seconds longest_between_pulses{5};

/// It goes on counting while the machine sleeps, as the supervisor's clock does.
Seconds time_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return Seconds(static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) / 1e9));
}

/// Slurm signals every process of a job, and this one has to outlive the others.
Fd catch_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int one : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2}) ::sigaddset(&signals, one);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

/// Writes what can be written without waiting. False if nobody is reading any more.
bool write_some(int fd, std::string& bytes) {
  const ssize_t count = bytes.empty() ? 0 : ::write(fd, bytes.data(), bytes.size());
  if (count > 0) bytes.erase(0, static_cast<size_t>(count));
  return count >= 0 || errno == EAGAIN || errno == EINTR;
}

/// Nothing here may wait on a stream: the lease has to be enforced when the network is gone.
class NodeAgent {
 public:
  NodeAgent() {
    adopt_orphans();
    ::fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    greet("");
  }

  int run() {
    while (!is_done()) {
      wait_and_read();
      keep_time();
      if (!write_some(STDOUT_FILENO, to_supervisor_)) lose_supervisor();
      if (worker_stream_ && !write_some(worker_stream_.get(), to_worker_)) to_worker_.clear();
    }
    if (is_alone_ || lease_ran_out_) release_job();
    return ended_well_ ? 0 : 1;
  }

 private:
  void greet(const std::string& mark) {
    to_supervisor_.append(wire::node_greeting).append(mark);
    report(wire::Arrived{variable(environment_, "SLURM_JOB_ID"), variable(environment_, "SLURMD_NODENAME"),
                         cards_.names(), cards_.smallest(), has_begun_});
    if (was_terminated_) report(wire::Terminating{});
    if (worker_ != 0) pulse();
    if (left_) report(*left_);
  }

  bool is_done() const {
    if (worker_ != 0) return false;
    return is_alone_ || time_since_boot() > renewed_at_ + wire::lifetime_unheard(lease_) ||
           (left_ && to_supervisor_.empty());
  }

  void wait_and_read() {
    const auto wanting = [](const std::string& outbox) { return static_cast<short>(outbox.empty() ? 0 : POLLOUT); };
    std::array<pollfd, 4> watched{{{is_alone_ ? -1 : STDIN_FILENO, POLLIN, 0},
                                   {worker_stream_.get(), static_cast<short>(POLLIN | wanting(to_worker_)), 0},
                                   {signals_.get(), POLLIN, 0},
                                   {to_supervisor_.empty() ? -1 : STDOUT_FILENO, POLLOUT, 0}}};
    ::poll(watched.data(), watched.size(), 250);
    if (watched[0].revents != 0) hear_supervisor();
    if (watched[1].revents != 0) hear_worker();
    if (watched[2].revents != 0) hear_signals();
  }

  void hear_supervisor() {
    if (!read_some(STDIN_FILENO, from_supervisor_)) lose_supervisor();
    for (wire::ToNode message; wire::take_frame(from_supervisor_, message);) {
      if (auto* begin = std::get_if<wire::Begin>(&message)) start_worker(*begin);
      if (const auto* renew = std::get_if<wire::Renew>(&message); renew != nullptr && !lease_ran_out_)
        renewed_at_ = renew->sent_at;
      if (const auto* reconnect = std::get_if<wire::Reconnect>(&message)) greet(reconnect->mark);
      if (std::holds_alternative<wire::Kill>(message)) kill_worker();
      if (const auto* passed = std::get_if<wire::ForWorker>(&message)) to_worker_ += wire::to_frame(passed->message);
    }
  }

  void start_worker(wire::Begin& begin) {
    lease_ = begin.lease;
    if (left_ || is_alone_) return;
    has_begun_ = true;
    Environment& environment = begin.job.environment;
    environment.emplace("CUDA_VISIBLE_DEVICES", cards_.for_cuda());
    environment.insert(environment_.begin(), environment_.end());
    Environment loading = environment;
    if (!begin.library_path.empty()) {
      std::string& path = loading["LD_LIBRARY_PATH"];
      path += (path.empty() ? "" : ":") + begin.library_path;
    }
    auto [ours, theirs] = socket_pair(SOCK_STREAM);
    worker_ = spawn({.arguments = {program_directory() / "engine-worker", "--socket"},
                     .environment = loading,
                     .descriptors = {-1, STDERR_FILENO, STDERR_FILENO, theirs.get()},
                     .signal_when_orphaned = SIGKILL});
    worker_stream_ = std::move(ours);
    ::fcntl(worker_stream_.get(), F_SETFL, O_NONBLOCK);
    to_worker_ = wire::to_frame(wire::ToWorker(std::move(begin.job)));
  }

  void hear_worker() {
    errno = 0;
    while (read_some(worker_stream_.get(), from_worker_)) errno = 0;
    if (errno != EAGAIN) worker_stream_ = Fd();
    try {
      for (wire::FromWorker message; wire::take_frame(from_worker_, message);) {
        if (std::holds_alternative<wire::Measured>(message)) pulse();
        if (const auto* ended = std::get_if<wire::Ended>(&message)) ended_well_ = ended->outcome != wire::Outcome::fail;
        report(wire::OfWorker{std::exchange(message, {})});
      }
    } catch (const std::exception& error) {
      std::fprintf(stderr, "The worker wrote nonsense to its stream: %s\n", error.what());
      from_worker_.clear();
      kill_worker();
    }
  }

  void hear_signals() {
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) == sizeof signal;) {
      if (signal.ssi_signo != SIGTERM) continue;
      was_terminated_ = true;
      report(wire::Terminating{});
      if (worker_ == 0) leave(SIGTERM);
    }
    int status = 0;
    rusage usage{};
    for (int pid = 0; worker_ != 0 && (pid = ::wait4(-1, &status, WNOHANG, &usage)) > 0;) {
      if (pid != worker_) continue;
      kill_children([](pid_t) { return false; });
      if (worker_stream_) hear_worker();
      worker_ = 0;
      resident_peak_ = std::max(resident_peak_, Bytes(static_cast<uint64_t>(usage.ru_maxrss) * 1024));
      pulse();
      leave(status);
    }
  }

  void keep_time() {
    const Seconds now = time_since_boot();
    if (worker_ != 0 && now > pulsed_at_ + std::min(lease_ / 6, longest_between_pulses)) pulse();
    if (worker_ == 0 || now <= renewed_at_ + lease_) return;
    if (!std::exchange(lease_ran_out_, true)) hang_up_on_worker();
    if (now > renewed_at_ + wire::lifetime_unheard(lease_)) kill_worker();
  }

  void pulse() {
    wire::Pulse pulse{.sent_at = pulsed_at_ = time_since_boot()};
    if (worker_ != 0) {
      resident_peak_ = std::max(resident_peak_, Bytes(resident_peak_of_tree(::getpid())));
      pulse.private_memory = Bytes(private_memory_of_tree(worker_));
      pulse.on_card = cards_.held_by(worker_);
    }
    pulse.resident_peak = resident_peak_;
    report(pulse);
  }

  void report(const wire::FromNode& message) {
    if (!is_alone_) to_supervisor_ += wire::to_frame(message);
  }

  void leave(int status) {
    if (!left_) report(left_.emplace(status, lease_ran_out_));
  }

  void lose_supervisor() {
    is_alone_ = true;
    to_supervisor_.clear();
    hang_up_on_worker();
  }

  /// It then saves and exits.
  void hang_up_on_worker() const { ::shutdown(worker_stream_.get(), SHUT_WR); }

  void kill_worker() const {
    if (worker_ == 0) return;
    for (const pid_t descendant : descendants_of(::getpid())) ::kill(descendant, SIGKILL);
  }

  /// srun ends a job when its task has ended, but srun may have been killed.
  void release_job() const {
    const fs::path scancel = find_program("scancel", environment_);
    const std::string job = variable(environment_, "SLURM_JOB_ID");
    if (!scancel.empty() && !job.empty())
      ::waitpid(spawn({.arguments = {scancel, job}, .environment = environment_, .descriptors = {-1, -1, -1}}), nullptr,
                0);
  }

  Environment environment_ = current_environment();
  // Before the cards, whose driver starts threads that would otherwise take the signals.
  Fd signals_ = catch_signals();
  JobCards cards_{variable(environment_, "CUDA_VISIBLE_DEVICES")};
  Seconds renewed_at_ = time_since_boot();
  Seconds lease_ = first_lease;
  Seconds pulsed_at_{};
  Bytes resident_peak_;

  pid_t worker_ = 0;
  Fd worker_stream_;
  std::string from_supervisor_;
  std::string to_supervisor_;
  std::string from_worker_;
  std::string to_worker_;

  bool is_alone_ = false;
  bool lease_ran_out_ = false;
  bool has_begun_ = false;
  bool was_terminated_ = false;
  std::optional<wire::Left> left_;
  bool ended_well_ = false;
};

}  // namespace

int run_node_agent() { return NodeAgent().run(); }

}  // namespace engine
