#include "pipe.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace command {

Pipe::Pipe(Flow flow) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  ours_ = ends[flow == Flow::from_program ? 0 : 1];
  theirs_ = ends[flow == Flow::from_program ? 1 : 0];
  ::fcntl(ours_, F_SETFL, O_NONBLOCK);
}

Pipe::~Pipe() {
  ::close(ours_);
  ::close(theirs_);
}

std::string Pipe::path() const { return path_of_descriptor(theirs_); }

std::string Pipe::read_ready() const {
  std::array<char, read_size> buffer;
  const ssize_t count = ::read(ours_, buffer.data(), buffer.size());
  return {buffer.data(), count > 0 ? static_cast<size_t>(count) : 0};
}

std::string path_of_descriptor(int descriptor) {
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(descriptor);
}

std::optional<std::string> take_line(std::string& buffer) {
  constexpr size_t longest_message = size_t{1} << 20U;
  const size_t end = buffer.find('\n');
  if (std::min(end, buffer.size()) > longest_message)
    throw std::runtime_error("the program's client sent a line of over 1 MiB, which means nothing.");
  if (end == std::string::npos) return std::nullopt;
  std::string message = buffer.substr(0, end);
  buffer.erase(0, end + 1);
  return message;
}

void throw_errno(const char* doing) { throw std::system_error(errno, std::generic_category(), doing); }

}  // namespace command
