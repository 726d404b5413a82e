#pragma once

#include <cstdint>

namespace engine::wire {

/// The descriptor on which a plugin host, or a worker that it had to execute afresh, finds its socket.
inline constexpr int inherited_socket = 3;

/// Where a worker that a warm interpreter has made finds the socket to its spare.
inline constexpr int spare_socket = 4;

/// All that the supervisor and a plugin host say to each other.
struct HostPacket {
  enum class Kind : int32_t {
    fork,    ///< to the host, with the worker's end of its stream attached
    kill,    ///< to the host, which alone knows that the id has not been reused
    forked,  ///< pid is -1 if it could not, and status is then errno
    exited   ///< the worker and all its descendants are gone
  };

  /// What a worker is to run.
  enum class Work : int32_t { other, script, one_of_many_scripts };

  Kind kind = Kind::fork;
  int32_t ticket = 0;
  int32_t pid = 0;
  int32_t status = 0;
  Work work = Work::other;
};

}  // namespace engine::wire
