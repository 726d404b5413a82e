#include "submission/environment_store.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/machine.hpp"
#include "runs/folders.hpp"
#include "store/backlog.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

// docs/runs.md has both lists.
constexpr std::array harmless{"PATH",           "LD_LIBRARY_PATH",
                              "PYTHONPATH",     "PYTHONHOME",
                              "VIRTUAL_ENV",    "CONDA_PREFIX",
                              "CUDA_HOME",      "HOME",
                              "USER",           "LANG",
                              "LC_ALL",         "TZ",
                              "XDG_CACHE_HOME", "HF_HOME",
                              "TORCH_HOME",     "KERAS_BACKEND"};
constexpr std::array of_the_session{"SSH_*",         "DISPLAY", "XAUTHORITY", "KRB5CCNAME", "TMPDIR", "XDG_RUNTIME_DIR",
                                    "XDG_SESSION_*", "DBUS_*",  "TERM*",      "TMUX*",      "STY",    "VSCODE_*",
                                    "SHLVL",         "OLDPWD",  "_"};

bool is_among(const auto& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; });
}

// These are kept among the variables, under names that no shell can set.
constexpr const char* home_entry = "";
constexpr const char* boot_entry = " boot";

/// Nothing if it is gone. After a reboot, another user could have taken its name.
std::optional<Environment> read_private(const std::string& name) {
  const Fd memory(::shm_open(name.c_str(), O_RDONLY | O_NONBLOCK, 0));
  if (struct stat status{}; !memory || ::fstat(memory.get(), &status) != 0 || status.st_uid != ::geteuid())
    return std::nullopt;
  std::string text;
  while (read_some(memory.get(), text)) {
  }
  Environment variables;
  for (const std::string& entry : split(text, '\0')) {
    if (const size_t equals = entry.find('='); equals != std::string::npos)
      variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return variables;
}

bool has_lost_its_home(const std::string& name) {
  const std::string home = variable(read_private(name).value_or(Environment{}), home_entry);
  std::error_code unreachable;
  return !home.empty() && !fs::exists(home, unreachable) && !unreachable;
}

/// False where there is no shared memory, or no room in it. A resume then goes as after a reboot.
bool write_private(const std::string& name, const std::string& text) {
  const Fd memory(::shm_open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600));
  return memory && ::write(memory.get(), text.data(), text.size()) == std::ssize(text);
}

}  // namespace

EnvironmentStore::EnvironmentStore(const fs::path& home)
    : home_(home), prefix_(fmt("engine-{}-", sha256(home.string()).substr(0, 16))) {}

StoredEnvironment EnvironmentStore::keep(const Environment& environment, int64_t submission) const {
  StoredEnvironment stored;
  std::string text;
  for (const auto& [name, value] : environment) {
    if (is_among(harmless, name)) {
      stored.harmless[name] = value;
    } else {
      if (!is_among(of_the_session, name)) stored.private_names.push_back(name);
      text.append(name).append("=").append(value).push_back('\0');
    }
  }
  const std::string name = fmt("/{}{}-{}", prefix_, submission, random_word());
  if (write_private(name, fmt("{}{}={}{}{}={}", text, boot_entry, boot_id(), '\0', home_entry, home_.string())))
    stored.shared_memory = name;
  return stored;
}

RestoredEnvironment EnvironmentStore::restore(const std::optional<StoredEnvironment>& stored,
                                              const Environment& resumer, const std::vector<std::string>& replaces) {
  if (!stored) return {resumer};
  RestoredEnvironment restored{read_private(stored->shared_memory).value_or(Environment{})};
  Environment& variables = restored.variables;
  std::erase_if(variables, [](const auto& entry) {
    return entry.first == home_entry || entry.first == boot_entry || is_among(of_the_session, entry.first);
  });
  variables.insert(stored->harmless.begin(), stored->harmless.end());
  for (const auto& [name, value] : resumer) {
    const bool is_lost = !variables.contains(name) && std::ranges::count(stored->private_names, name) > 0;
    if (is_lost || is_among(of_the_session, name) || std::ranges::count(replaces, name) > 0) variables[name] = value;
  }
  for (const std::string& name : stored->private_names) {
    if (!variables.contains(name)) restored.missing.push_back(name);
  }
  return restored;
}

std::optional<Environment> EnvironmentStore::recall(const StoredEnvironment& stored) const {
  auto variables = read_private(stored.shared_memory);
  if (!variables || variable(*variables, boot_entry) != boot_id()) return std::nullopt;
  variables->erase(home_entry);
  variables->erase(boot_entry);
  variables->insert(stored.harmless.begin(), stored.harmless.end());
  return variables;
}

void EnvironmentStore::forget_finished(Store& store) const {
  store.read(
      [prefix = prefix_](Database& database) {
        std::set<int64_t> unfinished;
        for (const State state : {State::queued, State::running, State::paused, State::stopped, State::failed}) {
          for (const RunRecord& run : database.runs({.state = state})) unfinished.insert(run.submission);
          for (const SweepRecord& sweep : database.sweeps_in(state)) unfinished.insert(sweep.submission);
        }
        for (const auto& call : backlog::calls(database.sqlite())) unfinished.insert(call.submission);
        for (const auto& entry : fs::directory_iterator("/dev/shm")) {
          const std::string name = entry.path().filename();
          const bool is_needless =
              name.starts_with(prefix)
                  ? !unfinished.contains(std::strtoll(name.substr(prefix.size()).c_str(), nullptr, 10))
                  : name.starts_with("engine-") && has_lost_its_home("/" + name);
          if (is_needless) ::shm_unlink(("/" + name).c_str());
        }
      },
      [](const std::exception_ptr&) {});
}

}  // namespace engine
