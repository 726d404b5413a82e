#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "protocol/worker_messages.hpp"

namespace engine {

/// What a cluster did to a job.
enum class Intervention {
  none,
  time_limit,
  preempted,
  node_lost,
  cancelled,
  out_of_memory,
  refused,  ///< it was never queued
  busy,     ///< the same, but it may be later
};

/// How a worker's process ended. By then its descendants are gone too.
struct Exit {
  std::optional<int> status;  ///< from wait, if it ever ran
  std::string problem;        ///< otherwise why not, as a clause
  Intervention intervention = Intervention::none;
  bool is_unseen = false;    ///< it was adopted, so only its own last message can say how it ended
  bool never_began = false;  ///< its supervisor died before giving it its job
};

/// Called on the loop, never from inside a call to the launcher or the worker. `exited` comes last, and always.
struct WorkerEvents {
  std::function<void(int pid)> started;
  std::function<void(wire::FromWorker&&)> message;
  std::function<void(const Exit&)> exited;
};

class Worker {
 public:
  virtual ~Worker() = default;
  /// Until this is called, its job and all that is sent to it are held back.
  virtual void open() = 0;
  virtual void send(const wire::ToWorker& message) = 0;
  virtual void kill() = 0;
};

/// Where a job's model is, and what it needs in order to load.
struct Preload {
  std::string plugin_file;  ///< "" for none
  std::string library_path;
};

/// What an attempt's journal goes by.
inline std::string journal_name(RunId run, int attempt) { return label(run) + "." + std::to_string(attempt); }

/// Starts workers somewhere.
class Launcher {
 public:
  virtual ~Launcher() = default;
  virtual std::shared_ptr<Worker> launch(const Preload& preload, const wire::Job& job, WorkerEvents events) = 0;
  /// Takes over a running run's worker from an earlier supervisor, or what it has left if it is gone. It needs no
  /// `open`.
  virtual std::shared_ptr<Worker> adopt(const RunRecord& run, WorkerEvents events) = 0;

  virtual std::vector<std::string> journals() const = 0;
  /// A worker that is still waiting to be adopted then saves and leaves.
  virtual void remove_journal(const std::string& name) = 0;
};

}  // namespace engine
