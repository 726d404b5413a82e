#include "ui/relay.hpp"

#include "client/client.hpp"
#include "client/log_tail.hpp"
#include "os/files.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::ui {
namespace {

constexpr Seconds between_events{0.1};

/// The keys that a page may send with each operation. With none of them can it start a program of its own choosing.
const std::map<std::string, std::vector<std::string>>& allowed() {
  static const std::map<std::string, std::vector<std::string>> keys{
      {"find", {"search", "state", "sweep", "ids", "sort", "descending", "offset", "limit", "experiments"}},
      {"sweeps", {"offset", "limit"}},
      {"show", {"targets", "top"}},
      {"log", {"targets"}},
      {"curves", {"targets", "from", "to", "buckets", "steps"}},
      {"holdings", {"targets", "since", "limit"}},
      {"devices", {}},
      {"stop", {"targets"}},
      {"early-stop", {"targets"}},
      {"pause", {"targets"}},
      {"resume", {"targets"}}};
  return keys;
}

}  // namespace

Task<std::shared_ptr<Relay>> Relay::open(Loop& loop, bool may_start) {
  Fd socket;
  co_await loop.offload([&] {
    auto client = may_start ? std::optional<client::Client>(std::in_place) : client::Client::if_running();
    if (client) {
      // It refuses a supervisor of another version.
      client->call("find", {{"limit", 0}, {"ids", json::array()}});
      socket = std::move(*client).release();
    }
    if (!socket) throw std::runtime_error("The supervisor has ended.");
  });
  const auto relay = std::make_shared<Relay>(loop, std::move(socket));
  loop.spawn(listen(relay));
  co_return relay;
}

Relay::Relay(Loop& loop, Fd socket) : supervisor_(loop, std::move(socket)), arrived_(loop), next_events_(loop) {
  supervisor_.send("{\"id\":0,\"op\":\"subscribe\"}\n");
}

void Relay::close() {
  is_closed_ = true;
  supervisor_.close();
  arrived_.notify();
}

void Relay::from_page(const std::string& message) {
  const json::value asked = parse_json(message);
  const int64_t id = asked.at("id").as_int64();
  const std::string operation = text_of(member(asked, "op"));
  const auto keys = allowed().find(operation);
  if (keys == allowed().end()) {
    const json::object error{{"status", 2}, {"message", fmt("the page cannot ask for '{}'.", operation)}};
    answers_.push_back(dump_json(json::object{{"id", id}, {"error", error}}, JsonStyle::strict));
    arrived_.notify();
    return;
  }
  json::object request{{"id", id}, {"op", operation == "log" ? "show" : operation}};
  for (const std::string& key : keys->second) request[key] = member(asked, key);
  if (operation == "log") logs_asked_[id] = text_of(member(asked, "stamp"));
  if (operation == "resume") request["caller"] = client::this_caller();
  supervisor_.send(dump_json(request) + "\n");
}

Task<> Relay::listen(std::shared_ptr<Relay> self) {
  std::string buffer;
  for (size_t searched = 0; co_await self->supervisor_.receive(buffer); searched = buffer.size()) {
    size_t start = 0;
    for (size_t end = buffer.find('\n', searched); end != std::string::npos; end = buffer.find('\n', start)) {
      self->from_supervisor(std::string_view(buffer).substr(start, end - start));
      start = end + 1;
    }
    buffer.erase(0, start);
    self->arrived_.notify();
  }
  self->close();
}

void Relay::from_supervisor(std::string_view line) {
  json::value message = parse_json(line);
  const json::value& request = member(message, "id");
  if (!member(message, "event").is_null()) {
    const json::value& subject = member(message, member(message, "run").is_null() ? "sweep" : "run");
    if (!subject.is_null()) events_[dump_json(member(subject, "id"))] = line;
  } else if (request.is_int64() && logs_asked_.contains(request.get_int64())) {
    const int64_t id = request.get_int64();
    answer_with_log(id, std::move(message));
  } else {
    answers_.emplace_back(line);
  }
}

void Relay::answer_with_log(int64_t request, json::value reply) {
  const std::string known = logs_asked_.extract(request).mapped();
  if (json::value* result = reply.as_object().if_contains("result")) {
    const std::string dir = text_of(member(*result, "dir"));
    const fs::path file = dir.empty() ? fs::path() : fs::path(dir) / folder::log;
    const std::string stamp = file_stamp(file);
    json::object log{{"stamp", stamp}};
    if (stamp != known) {
      const client::LogTail end = client::read_log_tail(file);
      log["text"] = join(end.lines, "\n");
      log["whole"] = end.is_whole;
    }
    *result = std::move(log);
  }
  answers_.push_back(dump_json(reply, JsonStyle::strict));
}

Task<std::optional<std::string>> Relay::for_page() {
  const auto has_events = [this] { return !events_.empty() && (events_are_due_ || is_closed_); };
  while (answers_.empty() && !has_events()) {
    if (is_closed_) co_return std::nullopt;
    co_await arrived_.wait();
  }
  std::vector<std::string> batch = std::exchange(answers_, {});
  if (has_events()) {
    for (auto& [id, event] : std::exchange(events_, {})) batch.push_back(std::move(event));
    events_are_due_ = false;
    next_events_.set(between_events, [this] {
      events_are_due_ = true;
      arrived_.notify();
    });
  }
  co_return "[" + join(batch, ",") + "]";
}

}  // namespace engine::ui
