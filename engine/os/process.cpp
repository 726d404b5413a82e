#include "os/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/env.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "os/files.hpp"
#include "os/machine.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// The fields of /proc/PID/stat from the state on; the name before them may hold anything.
std::vector<std::string> stat_fields(const std::string& pid) {
  const std::string text = try_read_file("/proc/" + pid + "/stat").value_or("");
  const size_t end_of_name = text.rfind(") ");
  return end_of_name == std::string::npos ? std::vector<std::string>{} : split(text.substr(end_of_name + 2), ' ');
}

/// For kernels built without /proc/PID/task/TID/children.
std::vector<pid_t> children_by_scanning(pid_t pid) {
  std::vector<pid_t> children;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const auto fields = stat_fields(name);
    if (fields.size() > 1 && fields[1] == std::to_string(pid)) children.push_back(std::stoi(name));
  }
  return children;
}

std::string signal_name(int signal) {
  static const std::map<int, std::string> names{
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},   {SIGTRAP, "SIGTRAP"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"},
      {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  return names.contains(signal) ? names.at(signal) : fmt("signal {}", signal);
}

}  // namespace

Environment environment_of(const char* const* entries) {
  Environment environment;
  for (const char* const* entry = entries; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

Environment current_environment() { return environment_of(environ); }

void replace_environment(const Environment& environment) {
  ::clearenv();
  for (const auto& [name, value] : environment) ::setenv(name.c_str(), value.c_str(), 1);
}

std::string variable(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

fs::path program_directory() {
  static const fs::path directory = fs::read_symlink("/proc/self/exe").parent_path();
  return directory;
}

std::optional<fs::path> cache_directory_in(const Environment& environment) {
  if (const fs::path cache = variable(environment, "XDG_CACHE_HOME"); cache.is_absolute()) return cache / "engine";
  const fs::path home = variable(environment, "HOME");
  return home.empty() ? std::nullopt : std::optional(home / ".cache" / "engine");
}

fs::path find_program(const std::string& name, const Environment& environment) {
  if (name.starts_with('/')) return ::access(name.c_str(), X_OK) == 0 ? name : "";
  for (const fs::path folder : split(variable(environment, "PATH"), ':')) {
    if (folder.is_absolute() && ::access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return {};
}

pid_t spawn(const SpawnOptions& options) {
  // Version 2 needs a compiled library.
  namespace bp = boost::process::v1;
  const std::string& program = options.arguments.front();
  const auto fail = [&](auto&...) { throw_errno("cannot start " + program); };
  if (::access(program.c_str(), X_OK) != 0) fail();
  bp::environment environment;
  for (const auto& [name, value] : options.environment) environment[name] = value;

  // Copies above the targets, so that putting one in place cannot overwrite another.
  const auto count = static_cast<int>(options.descriptors.size());
  const Fd null = open_file("/dev/null", O_RDWR);
  std::vector<Fd> sources;
  for (const int fd : options.descriptors) {
    if (!sources.emplace_back(::fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, count))) fail();
  }

  const pid_t parent = ::getpid();
  // The parent may have threads: only system calls in here.
  const auto prepare_child = [&](auto&) {
    ::setsid();
    reset_signals();
    if (options.signal_when_orphaned != 0) {
      ::prctl(PR_SET_PDEATHSIG, options.signal_when_orphaned);
      if (::getppid() != parent) ::_exit(1);
    }
    for (int target = 0; target < count; ++target) ::dup2(sources[static_cast<size_t>(target)].get(), target);
    close_descriptors_from(count);
    if (::chdir(options.directory.c_str()) != 0) ::_exit(127);
  };
  // With ignore_error it does not wait for the exec, which a slow disk may hold up. A failure there is status 127.
  bp::child child(bp::exe = program, bp::args = std::vector(options.arguments.begin() + 1, options.arguments.end()),
                  environment, bp::ignore_error, bp::extend::on_fork_error(fail),
                  bp::extend::on_exec_setup(prepare_child), bp::extend::on_exec_error([](auto&...) { ::_exit(127); }));
  child.detach();
  return child.id();
}

void close_descriptors_from(int first) {
  constexpr long close_range = 436;  // Linux 5.9; the same number on every architecture
  if (::syscall(close_range, first, ~0U, 0) == 0) return;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (int fd = first; fd < static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 65536)); ++fd) ::close(fd);
}

void reset_signals() {
  for (int signal = 1; signal < 32; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

size_t count_threads() {
  return static_cast<size_t>(std::distance(fs::directory_iterator("/proc/self/task"), fs::directory_iterator()));
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<pid_t> children_of(pid_t pid) {
  static const bool kernel_lists_them = ::access("/proc/thread-self/children", R_OK) == 0;
  if (!kernel_lists_them) return children_by_scanning(pid);
  std::vector<pid_t> children;
  std::error_code error;
  for (fs::directory_iterator thread(fmt("/proc/{}/task", pid), error); !error && thread != fs::directory_iterator();
       thread.increment(error)) {
    for (const auto& child : split(try_read_file(thread->path() / "children").value_or(""), ' ')) {
      if (!trim(child).empty()) children.push_back(std::stoi(child));
    }
  }
  return children;
}

std::vector<pid_t> descendants_of(pid_t pid) {
  std::vector<pid_t> found = children_of(pid);
  for (size_t index = 0; index < found.size(); ++index) {
    const auto children = children_of(found[index]);
    found.insert(found.end(), children.begin(), children.end());
  }
  return found;
}

void kill_children(const std::function<bool(pid_t)>& keep) {
  // Most workers have none, and asking /proc takes as long as a short trial's step.
  for (siginfo_t any{}; ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0;) {
    auto orphans = children_of(::getpid());
    std::erase_if(orphans, keep);
    if (orphans.empty()) return;
    for (const pid_t orphan : orphans) ::kill(orphan, SIGKILL);
    bool reaped = false;
    for (const pid_t orphan : orphans) {
      if (::waitpid(orphan, nullptr, 0) == orphan || errno == EINTR) reaped = true;
    }
    if (!reaped) return;
  }
}

std::string process_birth(pid_t pid) {
  static const std::string boot = boot_id();
  const auto fields = stat_fields(std::to_string(pid));
  constexpr size_t start_time = 19;
  constexpr size_t threads = 17;
  if (fields.size() <= start_time || (fields[0] == "Z" && fields[threads] == "1")) return "";
  return boot + "/" + fields[start_time];
}

std::string describe_exit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return fmt("exited with status {}", WEXITSTATUS(wait_status));
  return fmt("was killed by {} ({})", signal_name(WTERMSIG(wait_status)), ::strsignal(WTERMSIG(wait_status)));
}

}  // namespace engine
