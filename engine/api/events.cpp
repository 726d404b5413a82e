#include "api/events.hpp"

#include "protocol/control.hpp"

namespace engine {
namespace {

constexpr size_t backlog_without_progress = size_t{1} << 20U;

}  // namespace

void EventStream::on_progress(const Run& run, const wire::Progress& progress) {
  if (has_subscribers()) publish("progress", run, {{"metrics", progress.metrics}, {"validating", progress.validating}});
}

void EventStream::on_reported(const Run& run, const wire::Reported& reported) {
  if (reported.is_notable && has_subscribers()) publish("epoch", run, {{"epoch", control::to_public(reported.record)}});
}

void EventStream::on_notice(const Run& run, const wire::Happened& happened) {
  publish("notice", run, {{"kind", happened.kind}, {"message", happened.message}});
}

void EventStream::on_saved(const SweepPtr& sweep) {
  if (has_subscribers()) send({{"event", "sweep"}, {"sweep", control::to_public(sweep->record)}});
}

bool EventStream::has_subscribers() const { return std::ranges::any_of(connections, &Connection::subscribed); }

void EventStream::publish(const char* kind, const Run& run, const json::object& more) {
  if (!has_subscribers()) return;
  json::object event{{"event", kind}};
  event.emplace("run", control::to_public(run.record));
  event.insert(more.begin(), more.end());
  send(event);
}

void EventStream::send(const json::object& event) {
  const std::string line = dump_json(event, JsonStyle::strict) + "\n";
  const bool is_progress = member(event, "event") == "progress";
  for (Connection* connection : connections) {
    Channel& channel = connection->channel;
    if (!connection->subscribed || (is_progress && channel.backlog() > backlog_without_progress)) continue;
    channel.send(line);
    if (channel.backlog() > backlog_that_disconnects) channel.close();
  }
}

}  // namespace engine
