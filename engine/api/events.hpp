#pragma once

#include <list>

#include "api/connection.hpp"
#include "sweeps/sweeps.hpp"

namespace engine {

/// Tells subscribers what happens. One that falls behind loses progress events, and then its connection. It never holds
/// up a run.
class EventStream final : public RunListener, public SweepListener {
 public:
  void on_changed(const Run& run) override { publish("run", run); }
  void on_removed(const Run& run) override { publish("removed", run); }
  void on_waiting(const Run& run) override { publish("progress", run); }
  void on_progress(const Run& run, const wire::Progress& progress) override;
  void on_reported(const Run& run, const wire::Reported& reported) override;
  void on_notice(const Run& run, const wire::Happened& happened) override;
  void on_saved(const SweepPtr& sweep) override;

  std::list<Connection*> connections;

 private:
  bool has_subscribers() const;
  void publish(const char* kind, const Run& run, const json::object& more = {});
  void send(const json::object& event);
};

inline constexpr size_t backlog_that_disconnects = size_t{256} << 20U;

}  // namespace engine
