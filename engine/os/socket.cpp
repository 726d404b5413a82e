#include "os/socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "text/format.hpp"

namespace engine {
namespace {

/// A socket's address holds only 107 bytes, so it is reached through its open folder.
class Address {
 public:
  explicit Address(const fs::path& path) : directory_(open_file(path.parent_path(), O_PATH | O_DIRECTORY)) {
    address_.sun_family = AF_UNIX;
    fmt("/proc/self/fd/{}/{}", directory_.get(), path.filename().string())
        .copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Fd directory_;
  sockaddr_un address_{};
};

Fd stream_socket() {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) throw_errno("cannot make a socket");
  return socket;
}

struct Packet {
  Packet(void* data, size_t size) : body{data, size} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

Fd listen_at(const fs::path& path) {
  Fd socket = stream_socket();
  ::unlink(path.c_str());
  if (::bind(socket.get(), Address(path).get(), sizeof(sockaddr_un)) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen at " + path.string());
  }
  return socket;
}

Fd connect_to(const fs::path& path) {
  Fd socket = stream_socket();
  const Address address(path);
  if (::connect(socket.get(), address.get(), sizeof(sockaddr_un)) == 0) return socket;
  if (errno != ENOENT && errno != ECONNREFUSED && errno != EINTR) throw_errno("cannot connect to " + path.string());
  return {};
}

bool peer_is_this_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

std::pair<Fd, Fd> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_packet(int socket, const void* data, size_t size, int attached) {
  Packet packet(const_cast<void*>(data), size);
  if (attached < 0) {
    packet.header.msg_controllen = 0;
  } else {
    cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof attached);
    std::memcpy(CMSG_DATA(rights), &attached, sizeof attached);
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &packet.header, MSG_NOSIGNAL)) >= 0;
}

bool receive_packet(int socket, void* data, size_t size, Fd& attached) {
  Packet packet(data, size);
  errno = 0;
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC)) != static_cast<ssize_t>(size))
    return false;
  if (cmsghdr* rights = CMSG_FIRSTHDR(&packet.header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    attached = Fd(fd);
  }
  return true;
}

}  // namespace engine
