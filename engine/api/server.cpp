#include "api/server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "api/request.hpp"
#include "os/socket.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int most_unanswered = 256;

json::object refusal(int status, const std::string& message) { return {{"status", status}, {"message", message}}; }

}  // namespace

Server::Server(Backend backend, const Config& config, DescriptorBudget& descriptors, EventStream& events,
               fs::path socket, bool stays)
    : backend_(std::move(backend)),
      config_(config),
      descriptors_(descriptors),
      events_(events),
      socket_(std::move(socket)),
      stays_(stays),
      listener_(backend_.loop.context()),
      idle_(backend_.loop) {}

ConnectionPtr Server::admit(Fd socket) {
  // It counts for as long as any of its requests is being answered.
  ConnectionPtr connection(new Connection(backend_.loop, std::move(socket)), [this](Connection* gone) {
    events_.connections.remove(gone);
    delete gone;
    --descriptors_.clients;
    backend_.dispatcher.plan_soon();
    consider_leaving();
  });
  events_.connections.push_back(connection.get());
  ++descriptors_.clients;
  idle_.cancel();
  return connection;
}

Task<> Server::watch_for_idleness() {
  for (;; consider_leaving()) co_await backend_.runs.changed.wait();
}

void Server::listen() {
  listener_.assign(listen_at(socket_).release());
  listener_.non_blocking(true);
  backend_.loop.spawn(accept());
  backend_.loop.spawn(watch_for_idleness());
  // Whoever started this is about to connect, however short idle_exit is.
  if (!stays_) idle_.set(std::max(config_.idle_exit, Seconds(5)), [this] { consider_leaving(); });
}

void Server::close() {
  ::unlink(socket_.c_str());
  listener_.close();
  backend_.loop.stop();
}

bool Server::is_unwanted() const {
  return !stays_ && listener_.is_open() && descriptors_.clients == 0 && backend_.stopping.is_idle() &&
         backend_.end_hooks.is_idle() && backend_.record_files.is_idle();
}

void Server::consider_leaving() {
  if (!is_unwanted() || idle_.is_set()) return;
  idle_.set(config_.idle_exit, [this] { backend_.loop.spawn(leave_when_recorded()); });
}

Task<> Server::leave_when_recorded() {
  try {
    co_await backend_.storage.until_committed();
    if (is_unwanted()) close();
  } catch (const std::runtime_error&) {
    idle_.set(Seconds(1), [this] { consider_leaving(); });
  }
}

Task<> Server::accept() {
  while (co_await until_readable(listener_)) {
    Fd socket(descriptors_.spare() > 0 ? ::accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
    if (!socket) {
      // Most likely out of descriptors: the client stays in the queue until one is free.
      co_await backend_.loop.sleep(Seconds(0.05));
    } else if (peer_is_this_user(socket.get())) {
      backend_.loop.spawn(converse(admit(std::move(socket))));
    }
  }
}

Task<> Server::converse(ConnectionPtr connection) {
  connection->send({{"event", "hello"},
                    {"protocol", control::protocol},
                    {"revision", control::revision},
                    {"version", ENGINE_VERSION},
                    {"program", (program_directory() / "engine").string()},
                    {"pid", ::getpid()}});
  std::string buffer;
  for (size_t searched = 0; co_await connection->channel.receive(buffer); searched = buffer.size()) {
    for (size_t end = 0; (end = buffer.find('\n', searched)) != std::string::npos; searched = 0) {
      // A client that does not read its answers is not read either.
      while (connection->unanswered >= most_unanswered) co_await connection->answered.wait();
      ++connection->unanswered;
      backend_.loop.spawn(answer(connection, buffer.substr(0, end)));
      buffer.erase(0, end + 1);
    }
    if (buffer.size() > control::longest_request) {
      connection->send({{"id", nullptr}, {"error", refusal(2, "a request cannot be over 64 MiB.")}});
      break;
    }
  }
}

Task<> Server::answer(ConnectionPtr connection, std::string line) {
  json::object reply{{"id", nullptr}};
  Request request{backend_, connection};
  ++unanswered_;
  bool waits = false;
  try {
    request.body = parse_json(line).as_object();
    reply["id"] = member(request.body, "id");
    waits = member(request.body, "op") == "wait";
    waiting_ += waits ? 1 : 0;
    for (auto item = request.body.begin(); item != request.body.end();)
      item = item->value().is_null() ? request.body.erase(item) : item + 1;
    json::value result = co_await handle(request);
    reply["result"] = std::move(result);
  } catch (const UsageError& error) {
    reply["error"] = refusal(2, error.what());
  } catch (const boost::system::system_error& error) {
    reply["error"] = refusal(2, fmt("the request is malformed: {}.", error.code().message()));
  } catch (const std::exception& error) {
    reply["error"] = refusal(1, error.what());
  }
  if (connection->channel.backlog() > backlog_that_disconnects) connection->channel.close();
  connection->send(reply);
  co_await connection->channel.until_sent();
  --unanswered_;
  waiting_ -= waits ? 1 : 0;
  --connection->unanswered;
  connection->answered.notify();
  if (request.then_close) co_await close_when_answered();
}

Task<> Server::close_when_answered() {
  const auto deadline = Clock::now() + std::chrono::seconds(2);
  while (unanswered_ > 0 && Clock::now() < deadline) co_await backend_.loop.sleep(Seconds(0.002));
  close();
}

}  // namespace engine
