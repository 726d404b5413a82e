#pragma once

#include "api/backend.hpp"
#include "api/connection.hpp"
#include "text/codec.hpp"

// The operations of the control socket. docs/socket.md says what each takes and gives.
namespace engine {

struct Request {
  Backend& backend;
  ConnectionPtr connection;
  json::object body;  ///< without its nulls
  bool then_close = false;

  /// The body as a described struct. Members that it lacks keep their defaults.
  template <class Parameters>
  Parameters as() const {
    Parameters parameters;
    boost::mp11::mp_for_each<codec::Members<Parameters>>([&](auto field) {
      if (const json::value* given = body.if_contains(field.name)) decode(*given, parameters.*field.pointer);
    });
    return parameters;
  }
  /// Throws a UsageError if it is out of range.
  int64_t count(const char* key, int64_t usual, int64_t least, int64_t most = unbounded) const;
  control::Caller caller() const;
  /// The caller's folder, if it has said.
  std::vector<fs::path> places() const;

  /// Its `targets`, in the caller's project.
  Task<Targets> targets(Naming naming) const;
  /// The same, where a sweep will not do.
  Task<RunId> one_run() const;
  /// {"runs": [...], "sweeps": [...]}, with the sweeps' trials among the runs.
  Task<json::value> report(Targets targets) const;
  /// The same once their processes are gone.
  Task<json::value> report_when_settled(Targets targets) const;

  /// Tells the client what a check is busy with.
  Notify notifier() const;
  std::function<bool()> is_abandoned() const;
  /// Gives {"runs": [12], "sweeps": ["s3"]}.
  Task<json::value> enqueue(std::vector<CheckedFile> files) const;

  static constexpr int64_t unbounded = INT64_MAX / 2;
};

/// Whatever an operation changes is committed before this returns.
Task<json::value> handle(Request& request);

// A file each, in requests/.
Task<json::value> handle_check(Request& request);
Task<json::value> handle_submit(Request& request);
Task<json::value> handle_evaluate(Request& request);
Task<json::value> handle_predict(Request& request);
Task<json::value> handle_stop(Request& request);
Task<json::value> handle_pause(Request& request);
Task<json::value> handle_early_stop(Request& request);
Task<json::value> handle_wait(Request& request);
Task<json::value> handle_shutdown(Request& request);
Task<json::value> handle_resume(Request& request);
Task<json::value> handle_set(Request& request);
Task<json::value> handle_send(Request& request);
Task<json::value> handle_ls(Request& request);
Task<json::value> handle_show(Request& request);
Task<json::value> handle_metrics(Request& request);
Task<json::value> handle_best(Request& request);
Task<json::value> handle_find(Request& request);
Task<json::value> handle_sweeps(Request& request);
Task<json::value> handle_curves(Request& request);
Task<json::value> handle_holdings(Request& request);
Task<json::value> handle_rm(Request& request);
Task<json::value> handle_rerun(Request& request);
Task<json::value> handle_clean(Request& request);
Task<json::value> handle_import(Request& request);
Task<json::value> handle_memory(Request& request);
Task<json::value> handle_devices(Request& request);
Task<json::value> handle_plugins(Request& request);
Task<json::value> handle_subscribe(Request& request);

}  // namespace engine
