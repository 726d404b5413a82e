#pragma once

#include <functional>

#include "os/fd.hpp"
#include "protocol/worker_messages.hpp"

// A file of the frames that a supervisor must not miss, which a worker writes before it sends them. It is not synced:
// it is there for a supervisor's crash, and after the machine's the checkpoint is the authority.
namespace engine::wire {

/// Gives each message but those with a serial up to `heard`. It ends quietly at one that is cut short. False if there
/// is no such file.
bool read_journal(const fs::path& file, int64_t heard, const std::function<void(FromWorker&&)>& take);

}  // namespace engine::wire
