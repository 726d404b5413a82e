#include "api/request.hpp"

#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {

int64_t Request::count(const char* key, int64_t usual, int64_t least, int64_t most) const {
  const json::value& given = member(body, key);
  if (given.is_null()) return usual;
  if (!given.is_int64() || given.get_int64() < least || given.get_int64() > most) {
    throw UsageError(
        fmt("{} must be a whole number, from {}{}.", key, least, most == unbounded ? "" : fmt(" to {}", most)));
  }
  return given.get_int64();
}

control::Caller Request::caller() const {
  return body.contains("caller") ? decoded<control::Caller>(body.at("caller")) : control::Caller{};
}

std::vector<fs::path> Request::places() const {
  if (!body.contains("caller")) return {};
  return {caller().directory};
}

Task<Targets> Request::targets(Naming naming) const {
  const auto names = decoded<std::optional<std::vector<std::string>>>(member(body, "targets"));
  return backend.lookup.find(names.value_or(std::vector<std::string>{}), naming, places());
}

Task<RunId> Request::one_run() const {
  const Targets found = co_await targets(Naming::newest);
  if (found.runs.empty()) throw UsageError("a sweep has no curve of its own. `engine show` lists its trials.");
  co_return found.runs.front()->record.id;
}

Task<json::value> Request::report(Targets targets) const {
  json::array sweeps;
  for (const SweepPtr& sweep : targets.sweeps) sweeps.push_back(control::to_public(sweep->record));
  json::array runs;
  const auto records = co_await backend.lookup.records_of(targets);
  for (const auto& [id, record] : records) runs.push_back(control::to_public(record));
  co_return json::object{{"runs", std::move(runs)}, {"sweeps", std::move(sweeps)}};
}

Task<json::value> Request::report_when_settled(Targets targets) const {
  while (!targets.are_settled()) {
    if (connection->channel.is_gone()) co_return nullptr;
    co_await backend.runs.changed.wait();
  }
  co_return co_await report(std::move(targets));
}

Notify Request::notifier() const {
  return [client = connection](const std::string& message) {
    client->send({{"event", "notice"}, {"kind", "check"}, {"message", message}});
  };
}

std::function<bool()> Request::is_abandoned() const {
  return [client = connection] { return client->channel.is_gone(); };
}

Task<json::value> Request::enqueue(std::vector<CheckedFile> files) const {
  const Environment environment = caller().environment;
  const Submitted submitted = co_await backend.submissions.enqueue(std::move(files), environment, is_abandoned());
  json::array sweeps;
  for (const SweepId id : submitted.sweeps) sweeps.emplace_back(label(id));
  co_return json::object{{"runs", encode(submitted.runs)}, {"sweeps", std::move(sweeps)}};
}

}  // namespace engine
