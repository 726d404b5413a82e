#include "ui/relay.hpp"

#include "client/client.hpp"
#include "client/comparison.hpp"
#include "experiment/toml_writer.hpp"
#include "text/format.hpp"
#include "ui/run_files.hpp"

namespace engine::ui {
namespace {

constexpr Seconds between_events{0.1};

/// The keys that a page may send with each operation. With none of them can it start a program of its own choosing.
const std::map<std::string, std::vector<std::string>>& allowed() {
  static const std::map<std::string, std::vector<std::string>> keys{
      {"find", {"search", "state", "sweep", "ids", "sort", "descending", "offset", "limit", "experiments"}},
      {"sweeps", {"offset", "limit"}},
      {"show", {"targets", "top"}},
      {"note", {"targets"}},
      {"curves", {"targets", "from", "to", "buckets", "steps", "seconds"}},
      {"holdings", {"targets", "since", "limit"}},
      {"devices", {}},
      {"stop", {"targets"}},
      {"early-stop", {"targets"}},
      {"pause", {"targets"}},
      {"resume", {"targets"}}};
  return keys;
}

bool reads_files(const std::string& operation) {
  return operation == "log" || operation == "files" || operation == "file" || operation == "code";
}

/// The supervisor is asked only where the runs' files are.
json::value read_files(const json::value& asked) {
  auto client = client::Client::if_running();
  if (!client) throw std::runtime_error("The supervisor has ended.");
  const auto shown = [&](size_t index) {
    return client->call("show", {{"targets", json::array(1, asked.at("targets").at(index))}, {"top", 0}});
  };
  const std::string operation = text_of(member(asked, "op"));
  if (operation == "log") return log_of(shown(0), text_of(member(asked, "stamp")));
  if (operation == "files") return files_of(shown(0));
  if (operation == "file") return file_of(shown(0), text_of(member(asked, "path")));
  return client::code_changes(shown(0), shown(1));
}

json::object refusal(int64_t id, const std::string& message) {
  return {{"id", id}, {"error", {{"status", 2}, {"message", message}}}};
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

Relay::Relay(Loop& loop, Fd socket)
    : loop_(loop), supervisor_(loop, std::move(socket)), arrived_(loop), next_events_(loop) {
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
  if (reads_files(operation)) {
    loop_.spawn(answer_from_files(shared_from_this(), asked));
    return;
  }
  const auto keys = allowed().find(operation);
  if (keys == allowed().end()) {
    answer(refusal(id, fmt("the page cannot ask for '{}'.", operation)));
    return;
  }
  json::object request{{"id", id}, {"op", operation == "note" ? "set" : operation}};
  for (const std::string& key : keys->second) request[key] = member(asked, key);
  if (operation == "note")
    request["set"] = json::array{"note=" + inline_toml(json::value(text_of(member(asked, "text"))))};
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
  const json::value message = parse_json(line);
  if (!member(message, "event").is_null()) {
    const json::value& subject = member(message, member(message, "run").is_null() ? "sweep" : "run");
    if (!subject.is_null()) events_[dump_json(member(subject, "id"))] = line;
  } else {
    answers_.emplace_back(line);
  }
}

Task<> Relay::answer_from_files(std::shared_ptr<Relay> self, json::value asked) {
  const int64_t id = asked.at("id").as_int64();
  json::object reply{{"id", id}};
  try {
    co_await self->loop_.offload([&] { reply["result"] = read_files(asked); });
  } catch (const std::exception& error) {
    reply = refusal(id, error.what());
  }
  self->answer(reply);
}

void Relay::answer(const json::object& reply) {
  answers_.push_back(dump_json(reply, JsonStyle::strict));
  arrived_.notify();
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
