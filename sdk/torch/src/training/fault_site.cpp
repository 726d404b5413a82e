#include "training/fault_site.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <span>
#include <sstream>
#include <vector>

namespace engine_sdk::detail {
namespace {

std::string output_of(std::vector<std::string> words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const bool has_started = ::posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ) == 0;
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  std::string output;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = ::read(ends[0], chunk.data(), chunk.size())) > 0;)
    output.append(chunk.data(), static_cast<size_t>(count));
  ::close(ends[0]);
  if (has_started) ::waitpid(child, nullptr, 0);
  return output;
}

/// The innermost that is in neither libtorch's headers, the standard library's nor the SDK.
std::string line_among(std::span<void* const> frames) {
  Dl_info plugin{};
  ::dladdr(reinterpret_cast<void*>(&line_among), &plugin);
  std::vector<std::string> command{"addr2line", "--inlines", "--exe", plugin.dli_fname};
  for (void* frame : frames) {
    if (Dl_info owner{}; ::dladdr(frame, &owner) == 0 || owner.dli_fbase != plugin.dli_fbase) continue;
    // A frame has the address that its call returns to, which may be of the next line.
    command.push_back(
        (std::ostringstream() << std::hex << static_cast<char*>(frame) - static_cast<char*>(plugin.dli_fbase) - 1)
            .str());
  }
  if (command.size() == 4) return "";
  std::istringstream lines(output_of(command));
  for (std::string line; std::getline(lines, line);) {
    line = line.substr(0, line.find(" (discriminator"));
    bool is_foreign = line.starts_with("??") || line.ends_with(":?") || line.ends_with(":0");
    for (const char* folder : {"/include/c++/", "/include/ATen/", "/include/c10/", "/include/torch/",
                               "/include/engine_sdk/", "/sdk/torch/src/", "/usr/include/"})
      is_foreign = is_foreign || line.find(folder) != std::string::npos;
    if (!is_foreign) return line.substr(line.rfind('/') + 1);
  }
  return "";
}

auto& crash_describer() {
  static auto& only = *new std::function<std::string(const std::string&)>;
  return only;
}

// None of this is safe in a handler, but the process is lost anyway, and the alarm ends it if it hangs.
void on_crash(int number) {
  ::alarm(20);
  std::array<void*, 128> frames{};
  const auto count = static_cast<size_t>(::backtrace(frames.data(), frames.size()));
  // The frame after this one's and the kernel's is of the fault itself, and not of a call.
  if (count > 2) frames[2] = static_cast<char*>(frames[2]) + 1;
  if (const auto& describe = crash_describer())
    ::dprintf(STDERR_FILENO, "It crashed %s.\n", describe(line_among(std::span(frames).first(count))).c_str());
  std::raise(number);
}

}  // namespace

std::string line_in(const std::string& backtrace) {
  std::vector<void*> frames;
  // Each frame ends with "(0x7f12 in /path/library.so)".
  for (size_t at = 0; (at = backtrace.find("(0x", at)) != std::string::npos; ++at) {
    if (void* frame = nullptr; std::istringstream(backtrace.substr(at + 1, 20)) >> frame) frames.push_back(frame);
  }
  return line_among(frames);
}

void explain_crashes(std::function<std::string(const std::string& line)> describe) {
  crash_describer() = std::move(describe);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    // A sanitizer's says more.
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_handler = on_crash;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace engine_sdk::detail
