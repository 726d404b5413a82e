#include "port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <stdexcept>
#include <string>

namespace command {
namespace {

// Below the ports that the kernel hands out by itself, and torchrun's own.
constexpr int first_port = 20000;
constexpr int port_count = 9000;

bool is_free(int port) {
  const int probe = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port))};
  const bool binds = probe < 0 || ::bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  ::close(probe);
  return binds;
}

/// An abstract socket's name is one for all users, and goes with its process.
bool claim(int port) {
  const int holder = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = ("engine-port-" + std::to_string(port)).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  if (::bind(holder, reinterpret_cast<const sockaddr*>(&address), size) == 0) return true;
  ::close(holder);
  return false;
}

}  // namespace

int claimed_port() {
  static const int port = [] {
    for (int tried = 0; tried < port_count; ++tried) {
      const int candidate = first_port + ((::getpid() + tried) % port_count);
      if (is_free(candidate) && claim(candidate)) return candidate;
    }
    throw std::runtime_error("no port from 20000 to 28999 is free, for the run to have as its own.");
  }();
  return port;
}

}  // namespace command
