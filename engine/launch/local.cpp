#include "launch/local.hpp"

#include <sys/socket.h>

#include "launch/adopted_worker.hpp"
#include "os/files.hpp"
#include "os/socket.hpp"
#include "text/codec.hpp"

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

wire::HostPacket::Work work_of(const wire::Job& job) {
  using Work = wire::HostPacket::Work;
  if (job.kind != wire::JobKind::fit || !job.code) return Work::other;
  return job.code->is_compared || !job.swept_keys.empty() ? Work::one_of_many_scripts : Work::script;
}

/// What the runs that share a warm interpreter have in common. Each of its forks checks the rest.
std::string script_key(const wire::Job& job) {
  if (job.kind != wire::JobKind::fit || !job.code) return "";
  const json::value& model = job.experiment.at("model");
  json::array key{job.code->hash, job.code->base, job.code->client, member(model, "cwd"), encode(job.environment)};
  // The interpreter, its options and the script, without the script's own arguments.
  if (const json::array* command = member(model, "command").if_array()) {
    for (const json::value& word : *command) {
      key.push_back(word);
      if (&word != command->begin() && word.is_string() && !word.get_string().starts_with('-')) break;
    }
  }
  return dump_json(key);
}

}  // namespace

LocalLauncher::LocalLauncher(Loop& loop, Children& children, fs::path folder)
    : loop_(loop), children_(children), folder_(std::move(folder)) {
  std::error_code disk_is_full;
  fs::create_directory(folder_, disk_is_full);
}

std::shared_ptr<Worker> LocalLauncher::launch(const Preload& preload, const wire::Job& job, WorkerEvents events) {
  const auto host = host_for(preload, job);
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  wire::ToWorker message = job;
  auto& whole = std::get<wire::Job>(message);
  if (job.kind == wire::JobKind::fit) {
    whole.journal = journal_of(journal_name(job.run, job.attempt));
    whole.socket = socket_of(journal_name(job.run, job.attempt));
  }
  const auto worker = std::make_shared<LocalWorker>(loop_, std::move(ours), message, std::move(events));
  host->fork(worker, std::move(theirs), work_of(job));
  return worker;
}

std::shared_ptr<Worker> LocalLauncher::adopt(const RunRecord& run, WorkerEvents events) {
  const std::string name = journal_name(run.id, run.attempts);
  return adopt_worker(loop_, {run.process.value_or(ProcessRecord{}), socket_of(name), journal_of(name), run.heard},
                      std::move(events));
}

std::vector<std::string> LocalLauncher::journals() const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.path().extension() == ".journal") names.push_back(entry.path().stem());
  }
  return names;
}

void LocalLauncher::remove_journal(const std::string& name) {
  ::unlink(socket_of(name).c_str());
  ::unlink(journal_of(name).c_str());
}

std::shared_ptr<PluginHost> LocalLauncher::host_for(const Preload& preload, const wire::Job& job) {
  const Environment environment = loading_environment(preload, job.environment);
  const std::tuple key(preload.plugin_file, environment, script_key(job));
  if (auto host = by_key_[key].lock(); host && host->takes_work()) return host;
  auto host = PluginHost::start(loop_, preload.plugin_file, environment, nameless_file(folder_.parent_path()));
  by_key_[key] = host;
  children_.watch(
      host->pid(), [this, host](int status) { on_host_exited(*host, status); },
      [host](int pid) { return host->has_worker(pid); });
  return host;
}

void LocalLauncher::on_host_exited(PluginHost& host, int status) {
  std::erase_if(by_key_, [](const auto& entry) { return entry.second.expired(); });
  // Its workers run on, as our children.
  for (const auto& worker : host.on_exited(status)) {
    worker->killer = [orphan = worker->pid()] { ::kill(orphan, SIGKILL); };
    children_.adopt(worker->pid(), [worker](std::optional<int> its_status) {
      worker->on_exited({its_status, its_status ? "" : "ended together with its plugin host"});
    });
  }
}

}  // namespace engine
