#pragma once

#include <optional>
#include <string>

namespace command {

/// Both ends of a pipe. The end that this process uses never blocks.
class Pipe {
 public:
  /// All that a pipe can hold, so one read after an exit leaves nothing behind.
  static constexpr size_t read_size = 65536;

  enum class Flow { from_program, to_program };

  explicit Pipe(Flow flow);
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  int ours() const { return ours_; }
  int theirs() const { return theirs_; }
  /// Opens the program's end, even behind a launcher that closes descriptors.
  std::string path() const;
  std::string read_ready() const;

 private:
  int ours_ = -1;
  int theirs_ = -1;
};

/// By which another process opens one of this one's.
std::string path_of_descriptor(int descriptor);
std::optional<std::string> take_line(std::string& buffer);
[[noreturn]] void throw_errno(const char* doing);

}  // namespace command
