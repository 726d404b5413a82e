#include "plugin/warm_interpreter.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "os/files.hpp"
#include "os/socket.hpp"
#include "plugin/fork_server.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr std::chrono::seconds wait_for_offer{2};
constexpr std::chrono::seconds wait_for_loading{20};
constexpr Seconds wait_for_fork{10};
constexpr Seconds wait_for_exit{2};
constexpr int wait_for_reading_milliseconds = 1500;

}  // namespace

void WarmStart::accept_offer(const SpawnOptions& interpreter) const {
  if (!offer) return;
  // Arguments and variables need not be text, and may be more than a packet holds.
  std::string bytes = fmt("{}{}{}{}", interpreter.directory.string(), '\0', interpreter.arguments.size(), '\0');
  for (const std::string& word : interpreter.arguments) bytes += word + '\0';
  for (const auto& [name, value] : interpreter.environment) bytes += fmt("{}{}{}{}", name, '\0', value, '\0');
  const Fd file(::memfd_create("warm", MFD_CLOEXEC));
  if (file && std::cmp_equal(::write(file.get(), bytes.data(), bytes.size()), bytes.size()))
    send_packet(offer.get(), "", 1, file.get());
}

void WarmStart::await_interpreter() const {
  if (!offer) return;
  ::shutdown(offer.get(), SHUT_WR);
  pollfd closed{offer.get(), POLLIN, 0};
  ::poll(&closed, 1, wait_for_reading_milliseconds);
}

void WarmInterpreter::hear() {
  if (state_ == State::offered) return hear_offer();
  const std::string said = receive({});
  to_first_worker_ = {};
  if (state_ == State::loading && said == "ready") {
    state_ = State::ready;
    return;
  }
  const bool was_loading = state_ == State::loading;
  retire();
  if (!was_loading) return;
  state_ = State::refused;
  refusal_ = said.empty() ? "the warm interpreter ended while it was loading" : said;
}

void WarmInterpreter::hear_offer() {
  char unused = 0;
  Fd file;
  was_declined_ = !receive_packet(socket_.get(), &unused, 1, file);
  Fd to_worker = std::move(socket_);
  retire();
  if (was_declined_) return;
  try {
    const auto words = split(read_file(fmt("/proc/self/fd/{}", file.get())), '\0');
    const size_t end_of_command = 2 + std::stoul(words.at(1));
    auto [ours, theirs] = socket_pair(SOCK_SEQPACKET);
    // Python asks only once whether its streams can seek, and a run's cannot.
    const Fd output = make_pipe().second;
    SpawnOptions options{.directory = words.at(0),
                         .descriptors = {-1, output.get(), output.get(), theirs.get()},
                         .signal_when_orphaned = SIGKILL};
    for (size_t at = 2; at < end_of_command; ++at) options.arguments.push_back(words.at(at));
    for (size_t at = end_of_command; at + 1 < words.size(); at += 2) options.environment[words[at]] = words[at + 1];
    pid_ = spawn(options);
    socket_ = std::move(ours);
    to_first_worker_ = std::move(to_worker);
    state_ = State::loading;
    wait_until_ = Clock::now() + wait_for_loading;
  } catch (const std::exception& error) {
    state_ = State::refused;
    refusal_ = error.what();
  }
}

std::optional<Seconds> WarmInterpreter::worth_waiting() const {
  const Seconds left = wait_until_ - Clock::now();
  const bool is_coming = state_ == State::loading || (state_ == State::offered && !was_declined_);
  return is_coming && left > Seconds(0) ? std::optional(left) : std::nullopt;
}

std::string WarmInterpreter::receive(Seconds patience) const {
  pollfd watched{socket_.get(), POLLIN, 0};
  std::array<char, 1024> said{};
  if (TEMP_FAILURE_RETRY(::poll(&watched, 1, static_cast<int>(patience.count() * 1000))) <= 0) return "";
  return {said.data(), static_cast<size_t>(std::max<ssize_t>(::recv(socket_.get(), said.data(), said.size(), 0), 0))};
}

pid_t WarmInterpreter::make_worker(const Fd& stream) {
  if (state_ != State::ready) return 0;
  const std::string said = send_packet(socket_.get(), "", 1, stream.get()) ? receive(wait_for_fork) : "";
  const auto worker = static_cast<pid_t>(std::strtol(said.c_str(), nullptr, 10));
  if (worker <= 0) retire();
  return std::max(worker, 0);
}

WarmStart WarmInterpreter::cold_start(bool makes_offer) {
  if (state_ == State::refused) return {.why_not = refusal_};
  if (state_ != State::none) return {.why_not = "the warm interpreter was still loading"};
  WarmStart start{.why_not = "no run like it had just gone before"};
  if (!makes_offer) return start;
  std::tie(socket_, start.offer) = socket_pair(SOCK_SEQPACKET);
  state_ = State::offered;
  wait_until_ = Clock::now() + wait_for_offer;
  return start;
}

void WarmInterpreter::on_reaped(pid_t pid) {
  if (pid == pid_) pid_ = 0;
}

void WarmInterpreter::retire() {
  // Its libraries remove their temporary files as it leaves.
  if (state_ == State::ready && ::shutdown(socket_.get(), SHUT_WR) == 0) receive(wait_for_exit);
  if (pid_ != 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
    remove_openmp_registration(std::exchange(pid_, 0));
  }
  to_first_worker_ = {};
  socket_ = {};
  state_ = State::none;
}

}  // namespace engine
