#pragma once

#include "launch/launcher.hpp"
#include "loop/loop.hpp"
#include "os/fd.hpp"

namespace engine {

/// A worker on this machine that an earlier supervisor started.
struct OrphanedWorker {
  ProcessRecord process;
  fs::path socket;
  fs::path journal;
  int64_t heard = 0;
};

/// It is not this process's child, so its end is found by looking, and its last messages are read from its journal.
std::shared_ptr<Worker> adopt_worker(Loop& loop, OrphanedWorker orphan, WorkerEvents events);

bool is_alive(const ProcessRecord& process);

}  // namespace engine
