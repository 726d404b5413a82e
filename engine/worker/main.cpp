#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/scope/defer.hpp>
#include <cstdio>
#include <span>

#include "node/agent.hpp"
#include "os/process.hpp"
#include "plugin/fork_server.hpp"
#include "protocol/host_packet.hpp"
#include "text/format.hpp"
#include "worker/abi/own_data.hpp"
#include "worker/abi/profile.hpp"
#include "worker/end_call.hpp"
#include "worker/fit/fit.hpp"
#include "worker/freezing/freeze.hpp"
#include "worker/freezing/provenance.hpp"
#include "worker/freezing/script_folder.hpp"
#include "worker/inference/inference_job.hpp"
#include "worker/inputs/inputs.hpp"
#include "worker/run_log.hpp"

namespace engine {
namespace {

constexpr const char* usage = R"(engine-worker is started by the engine.
  --host [PLUGIN]  load a plugin, and fork a worker for each request on descriptor 3
  --socket         do the one job that arrives on descriptor 3
  --warm PID       the same, with a child from a warm interpreter at descriptor 4
  --stdio          do the one job that arrives on standard input
  --node           the same in a Slurm job, under a node agent
  --job FILE       do the job that `engine debug` has written
  --on-end RECEIPT DIRECTORY UMASK COMMAND...  call an on_end command, once
)";

/// Takes the submitter's umask, environment and directory, and sends all that plugins print to the log.
void adopt_environment(const wire::Job& job) {
  if (job.protocol != wire::worker_protocol) {
    throw std::runtime_error(
        "the engine has just been upgraded, and its supervisor has not yet made way. Try again, or run `engine "
        "shutdown` first.");
  }
  ::umask(job.umask);
  Environment environment = job.environment;
  if (job.standalone) environment.merge(current_environment());
  // A script may have submitted this from a folder of its own.
  for (const char* name : {"ENGINE_WORK_ROOT", "ENGINE_FROZEN", "ENGINE_PYTHON_RECORDED"}) environment.erase(name);
  replace_environment(environment);
  require_folder(job);
  if (!job.log.empty()) run_log::open(job.log);
  // So that all that a plugin printed is in the log when it crashes.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  if (::chdir(job.directory.c_str()) != 0) throw_errno("cannot enter " + job.directory);
}

/// Without this, its reservation counts for other people only while its supervisor lives.
void hold_claim(const wire::Job& job) {
  Fd file(::open(job.claim_file.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file && lock_byte(file, job.claim_ticket)) file.release();
}

wire::Ended run_job(const wire::Job& job, SupervisorChannel& channel, std::optional<ScriptFolder>& script_folder,
                    WarmStart warm) {
  if (job.kind == wire::JobKind::describe) {
    const size_t threads = count_threads();
    PluginDescription description = Library::load(job.plugin_files.begin()->second).describe();
    description.starts_threads = count_threads() > threads;
    channel.send(wire::Described{description});
    return {};
  }
  // Never destroyed: a plugin's threads may use the host until the process is gone.
  static Host& host = *new Host(job, channel);
  host.warm_start = std::move(warm);
  const boost::scope::defer_guard before_clearing_up([] { host.warm_start.await_interpreter(); });
  Model model(job, host, channel);
  Chain chain(job, host, channel);
  if (job.kind == wire::JobKind::fit) {
    std::vector<std::string> devices;
    devices.reserve(job.devices.size());
    for (const auto& device : job.devices) devices.push_back(device.name);
    Host::log(fmt("Attempt {} at run {}, on {}.", job.attempt, label(job.run), join(devices, ", ")));
  }
  if (job.kind == wire::JobKind::fit && job.code && !works_in_place(*job.code, job.experiment))
    script_folder.emplace(job, *job.code, host);
  open_inputs(job, host, model);
  model.check();
  chain.check();
  if (job.inference && job.inference->predicts()) output_for(*job.inference, model);
  if (job.kind == wire::JobKind::check) {
    wire::Checked checked{host.inputs(), host.program()};
    if (job.code) checked.code = project::freeze(job.code->paths, job.experiment, job.keeps);

    channel.send(checked);
    return {};
  }
  if (!job.inference) report_provenance(job, host, channel);
  if (job.inference) return InferenceJob(job, *job.inference, channel, host, model, chain).run();
  Fit fit(job, channel, host, model, chain);
  if (host.data() != nullptr && !read_preprocessing(job.run_dir))
    write_preprocessing(job.run_dir, host.data()->learnt());
  commit_own_data();
  return fit.run();
}

[[noreturn]] void work(int input, int output, WarmStart warm = {}) {
  for (const int fd : {input, output}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  adopt_orphans();
  SupervisorChannel channel(input, output);
  const wire::Job job = channel.receive_job();
  wire::Ended ended;
  std::optional<ScriptFolder> script_folder;
  try {
    hold_claim(job);
    adopt_environment(job);
    ended = run_job(job, channel, script_folder, std::move(warm));
  } catch (...) {
    ended = ending_for_exception();
  }
  try {
    if (script_folder) script_folder->close(ended);
  } catch (const std::exception& error) {
    Host::log(fmt("Its folder could not be cleared up: {}", error.what()));
  }
  finish_message(ended, job);
  if (job.kind == wire::JobKind::fit) Host::log(fmt("Ended: {}. {}", ended.reason, ended.message));
  run_log::close();
  if (job.is_probe) ended.profile = gathered_profile();
  remove_openmp_registration(::getpid());
  channel.send(ended);
  SupervisorChannel::exit_process(job.standalone && ended.outcome == wire::Outcome::fail ? 1 : 0);
}

int run(std::span<char*> arguments) {
  const std::string mode = arguments.size() > 1 ? arguments[1] : "";
  if (mode == "--socket") work(wire::inherited_socket, wire::inherited_socket);
  if (mode == "--warm" && arguments.size() > 2) {
    // It was executed by Python, through /proc.
    reset_signals();
    ::prctl(PR_SET_NAME, "engine-worker");
    ::fcntl(wire::spare_socket, F_SETFD, FD_CLOEXEC);
    work(wire::inherited_socket, wire::inherited_socket, {Fd(wire::spare_socket), std::stoi(arguments[2])});
  }
  if (mode == "--job" && arguments.size() > 2) work(open_file(arguments[2], O_RDONLY).release(), -1);
  if (mode == "--stdio") {
    // The stream moves out of the way of whatever a plugin prints or reads.
    const int input = ::dup(STDIN_FILENO);
    const int output = ::dup(STDOUT_FILENO);
    ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    work(input, output);
  }
  if (mode == "--on-end" && arguments.size() > 5) {
    ::umask(static_cast<mode_t>(std::stoul(arguments[4])));
    make_end_call(arguments[2], arguments[3], {arguments.begin() + 5, arguments.end()});
    return 0;
  }
  if (mode == "--node") return run_node_agent();
  if (mode == "--host") {
    serve_forks(Fd(wire::inherited_socket), arguments.size() > 2 ? arguments[2] : "",
                [](int stream, WarmStart warm) { work(stream, stream, std::move(warm)); });
    ::_exit(0);
  }
  std::fputs(usage, stderr);
  return 2;
}

}  // namespace
}  // namespace engine

int main(int count, char** arguments) {
  try {
    return engine::run({arguments, static_cast<size_t>(count)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "engine-worker: %s\n", error.what());
    ::_exit(1);
  }
}
