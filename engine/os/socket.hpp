#pragma once

#include <cstddef>
#include <utility>

#include "os/fd.hpp"

namespace engine {

/// Replaces any socket left at `path`, which may be of any length.
Fd listen_at(const fs::path& path);
/// Empty if nothing listens there.
Fd connect_to(const fs::path& path);
bool peer_is_this_user(int socket);

std::pair<Fd, Fd> socket_pair(int type);

/// One packet, with a descriptor if `attached` is not -1. False, with errno set, if it was not sent.
bool send_packet(int socket, const void* data, size_t size, int attached = -1);
/// False at the end of the stream; errno is EAGAIN if a non-blocking socket merely had nothing.
bool receive_packet(int socket, void* data, size_t size, Fd& attached);

}  // namespace engine
