#include "client/client.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <thread>

#include "client/slurm_relay.hpp"
#include "os/socket.hpp"
#include "protocol/control.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::client {
namespace {

constexpr Seconds a_long_time{3600};
constexpr Seconds time_to_restart{10};
constexpr std::array repeatable_operations{"wait",   "subscribe", "stop",     "pause",   "check",
                                           "ls",     "show",      "metrics",  "best",    "find",
                                           "sweeps", "curves",    "holdings", "plugins", "import"};

/// All that is asked of an older supervisor.
constexpr std::array plain_operations{"shutdown", "ls", "stop", "pause", "wait"};

class Hangup : public std::runtime_error {
 public:
  Hangup()
      : std::runtime_error(
            "the supervisor ended before it answered. If it crashed, its runs train on. `engine ls` starts another, "
            "and shows how things stand.") {}
};

/// The supervisor outlives this command and serves other projects, so it gets nothing that belongs to this one.
void start_supervisor(const Home& home) {
  const Environment ours = current_environment();
  Environment clean{{"ENGINE_HOME", home.directory()}};
  for (const char* name : {"HOME", "PATH", "LD_LIBRARY_PATH", "ENGINE_SHARED_DIR", "SLURM_CONF", "SLURM_CONF_SERVER",
                           "SLURM_JOB_ID", "SLURMD_NODENAME"}) {
    if (ours.contains(name)) clean[name] = ours.at(name);
  }
  const Fd log = open_file(home.supervisor_log(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  auto [report, its_end] = make_pipe();
  spawn({.arguments = {program_directory() / "engine", "serve", "--background"},
         .environment = clean,
         .descriptors = {-1, log.get(), log.get(), its_end.get()}});
  its_end = Fd();
  std::string problem;
  while (read_some(report.get(), problem)) {
  }
  if (problem.empty()) return;
  if (problem.front() == '2') throw UsageError(problem.substr(1));
  throw std::runtime_error(problem.substr(1));
}

}  // namespace

json::value this_caller() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return encode(control::Caller{fs::current_path(), current_environment(), mask});
}

Client::Client() {
  const Home home(current_environment());
  if (connect(home)) return;
  const Fd turn = open_file(home.starter_lock(), O_RDWR | O_CREAT, 0600);
  lock(turn);
  for (int tries = 0; !connect(home); ++tries) {
    if (tries == 3)
      throw std::runtime_error(fmt("the supervisor does not start. See {}.", home.supervisor_log().string()));
    start_supervisor(home);
  }
}

std::optional<Client> Client::if_running() {
  Client client(nullptr);
  return client.connect(Home(current_environment())) ? std::optional(std::move(client)) : std::nullopt;
}

bool Client::connect(const Home& home) {
  buffer_.clear();
  searched_ = 0;
  home_ = home.directory();
  const auto claimant = claimant_elsewhere(home);
  socket_ = claimant ? connect_through_slurm(home, *claimant, buffer_) : connect_to(home.socket());
  if (!socket_) return false;
  try {
    const auto hello = next_message(Seconds(60));
    if (!hello) throw std::runtime_error(fmt("the supervisor at {} does not answer.", home.socket().string()));
    hello_ = *hello;
    return true;
  } catch (const Hangup&) {
    return false;  // It was leaving as this arrived.
  }
}

bool Client::is_with_an_older_engine() const { return !(number_of(member(hello_, "revision")) >= control::revision); }

int64_t Client::send(const std::string& operation, json::object body) {
  if (member(hello_, "protocol") != control::protocol && operation != "shutdown") {
    throw std::runtime_error(
        "the supervisor is of another version of the engine. `engine shutdown` ends it, and `engine resume --all` then "
        "continues its runs.");
  }
  if (is_with_an_older_engine() && std::ranges::count(plain_operations, operation) == 0) {
    const std::string program = text_of(member(hello_, "program"));
    throw std::runtime_error(
        fmt("{} is served by an older engine{}, and is left as it is. Use that engine, or another ENGINE_HOME. To "
            "upgrade the home for good, `engine shutdown`, and then `engine resume --all`.",
            home_.string(), program.empty() ? "" : ", " + program));
  }
  // A name means this project's run.
  if (std::error_code gone; body.contains("targets"))
    body.emplace("caller", json::object{{"directory", fs::current_path(gone).string()}});
  body["id"] = ++last_request_;
  body["op"] = operation;
  const std::string line = dump_json(body) + "\n";
  if (std::ranges::count(repeatable_operations, operation) > 0) repeatable_[last_request_] = line;
  if (operation == "subscribe") subscription_ = last_request_;
  write(line);
  return last_request_;
}

void Client::write(std::string_view bytes) const {
  // A hangup shows when the answer is waited for.
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
}

/// It starts none itself, or a supervisor that always crashes would be started for ever.
bool Client::reconnect() {
  const auto deadline = Clock::now() + time_to_restart;
  while (!fs::exists(home_) || !connect(Home(current_environment()))) {
    if (!fs::exists(home_) || Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  for (const auto& [request, line] : repeatable_) write(line);
  return true;
}

std::optional<json::value> Client::next_message(Seconds patience) {
  size_t end = 0;
  while ((end = buffer_.find('\n', searched_)) == std::string::npos) {
    searched_ = buffer_.size();
    pollfd watched{socket_.get(), POLLIN, 0};
    if (::poll(&watched, 1, static_cast<int>(patience.count() * 1000)) <= 0) return std::nullopt;
    if (!read_some(socket_.get(), buffer_)) throw Hangup();
  }
  json::value message = parse_json(std::string_view(buffer_).substr(0, end));
  buffer_.erase(0, end + 1);
  searched_ = 0;
  return message;
}

std::optional<json::value> Client::result(int64_t request, Seconds patience) {
  const auto began = Clock::now();
  while (!replies_.contains(request)) {
    const Seconds left = patience - (Clock::now() - began);
    std::optional<json::value> message;
    try {
      if (left > Seconds(0)) message = next_message(left);
    } catch (const Hangup&) {
      if (!repeatable_.contains(request) || !reconnect()) throw;
    }
    if (!message) return std::nullopt;
    if (message->as_object().contains("event")) {
      if (on_event) on_event(*message);
    } else {
      const json::value& id = member(*message, "id");
      const int64_t answered = id.is_int64() ? id.get_int64() : request;
      if (answered != subscription_) repeatable_.erase(answered);
      replies_[answered] = std::move(*message);
    }
  }
  json::value reply = std::move(replies_.extract(request).mapped());
  const json::value& error = member(reply, "error");
  if (error.is_null()) return std::move(reply.at("result"));
  if (member(error, "status") == 2) throw UsageError(text_of(member(error, "message")));
  throw std::runtime_error(text_of(member(error, "message")));
}

json::value Client::call(const std::string& operation, json::object body) {
  const int64_t request = send(operation, std::move(body));
  for (;;) {
    if (auto found = result(request, a_long_time)) return std::move(*found);
  }
}

void Client::wait_for_hangup() {
  while (read_some(socket_.get(), buffer_)) buffer_.clear();
}

}  // namespace engine::client
