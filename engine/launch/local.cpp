#include "launch/local.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include "os/files.hpp"
#include "os/socket.hpp"

namespace engine {
namespace {

/// What libraries read while they load, which is too early for a worker to set it.
Environment loading_environment(const Preload& preload, const Environment& whole) {
  static constexpr std::array prefixes{"LD_",     "OMP_",    "GOMP_",  "KMP_",   "MKL_",     "OPENBLAS_", "DNNL_",
                                       "ONEDNN_", "ATEN_",   "C10_",   "TORCH_", "PYTORCH_", "CUDA_",     "CUBLAS_",
                                       "CUDNN_",  "MALLOC_", "GLIBC_", "ASAN_",  "UBSAN_",   "TSAN_"};
  Environment environment;
  for (const auto& [name, value] : whole) {
    if (std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); }))
      environment[name] = value;
  }
  // These differ from run to run. At 1, no library starts threads as it loads; a run then sets its own number.
  environment.erase("CUDA_VISIBLE_DEVICES");
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) environment[name] = "1";
  if (!preload.library_path.empty()) {
    std::string& path = environment["LD_LIBRARY_PATH"];
    path += (path.empty() ? "" : ":") + preload.library_path;
  }
  return environment;
}

}  // namespace

LocalLauncher::LocalLauncher(Loop& loop, fs::path scratch)
    : loop_(loop), scratch_(std::move(scratch)), child_exits_(loop.context(), SIGCHLD) {
  adopt_orphans();
  watch_children();
}

std::shared_ptr<Worker> LocalLauncher::launch(const Preload& preload, const wire::Job& job, WorkerEvents events) {
  const auto host = host_for(preload, job.environment);
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  const auto worker = std::make_shared<LocalWorker>(loop_, std::move(ours), job, std::move(events));
  host->fork(worker, std::move(theirs));
  return worker;
}

std::shared_ptr<PluginHost> LocalLauncher::host_for(const Preload& preload, const Environment& environment) {
  const std::pair key(preload.plugin_file, loading_environment(preload, environment));
  if (auto host = by_key_[key].lock(); host && host->takes_work()) return host;
  auto host = PluginHost::start(loop_, key.first, key.second, nameless_file(scratch_));
  by_key_[key] = hosts_[host->pid()] = host;
  return host;
}

void LocalLauncher::watch_children() {
  child_exits_.async_wait([this](const boost::system::error_code& error, int) {
    if (error) return;
    watch_children();
    reap();
  });
}

void LocalLauncher::reap() {
  std::map<int, int> ended;
  int status = 0;
  for (int pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) ended[pid] = status;

  for (const auto& [pid, its_status] : ended) {
    const auto host = hosts_.extract(pid);
    if (!host) continue;
    for (const auto& worker : host.mapped()->on_exited(its_status)) {
      worker->killer = [orphan = worker->pid()] { ::kill(orphan, SIGKILL); };
      adopted_[worker->pid()] = worker;
    }
  }
  std::erase_if(by_key_, [](const auto& entry) { return entry.second.expired(); });
  kill_children([&](int pid) { return hosts_.contains(pid) || adopted_.contains(pid); });

  const auto children = children_of(::getpid());
  for (const auto& [pid, worker] : decltype(adopted_)(adopted_)) {
    if (std::ranges::count(children, pid) > 0) continue;
    adopted_.erase(pid);
    worker->on_exited(ended.contains(pid) ? Exit{ended.at(pid), ""}
                                          : Exit{std::nullopt, "ended together with its plugin host"});
  }
}

}  // namespace engine
