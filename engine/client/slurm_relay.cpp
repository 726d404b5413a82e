#include "client/slurm_relay.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "os/files.hpp"
#include "os/slurm_environment.hpp"
#include "os/socket.hpp"
#include "text/format.hpp"

namespace engine::client {
namespace {

constexpr int patience_in_milliseconds = 60'000;

void copy_until_end(int from, int to) {
  try {
    for (std::string bytes; read_some(from, bytes); bytes.clear()) write_all(to, bytes, "the relay");
  } catch (const std::system_error&) {
    ::_exit(1);
  }
}

}  // namespace

Fd connect_through_slurm(const Home& home, const Claimant& claimant, std::string& received) {
  Environment environment = slurm::outside_any_job(current_environment());
  environment["ENGINE_HOME"] = home.directory();
  const fs::path srun = find_program("srun", environment);
  if (claimant.slurm_job.empty() || srun.empty()) throw std::runtime_error(claimed_elsewhere(home, claimant));

  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  const Fd complaints = nameless_file(fs::temp_directory_path());
  const pid_t step =
      spawn({.arguments = {srun, "--jobid=" + claimant.slurm_job, "--nodelist=" + claimant.slurm_node, "--overlap",
                           "--mem=0", "--nodes=1", "--ntasks=1", "--mpi=none", "--export=ALL", "--unbuffered",
                           program_directory() / "engine", "serve", "--relay"},
             .environment = environment,
             .descriptors = {theirs.get(), theirs.get(), complaints.get()}});
  theirs = Fd();
  // A site's prolog may print first.
  size_t start = 0;
  while ((start = received.find(R"({"event":"hello")")) == std::string::npos) {
    pollfd watched{ours.get(), POLLIN, 0};
    if (::poll(&watched, 1, patience_in_milliseconds) <= 0 || !read_some(ours.get(), received)) {
      ::kill(step, SIGTERM);
      throw std::runtime_error(fmt("{} Its Slurm job, {}, could not be joined:\n{}", claimed_elsewhere(home, claimant),
                                   claimant.slurm_job, last_lines(fmt("/proc/self/fd/{}", complaints.get()), 5)));
    }
  }
  received.erase(0, start);
  return std::move(ours);
}

int relay(const Home& home) {
  const Fd socket = connect_to(home.socket());
  if (!socket) throw std::runtime_error("no supervisor is listening here.");
  std::thread([to = socket.get()] {
    copy_until_end(STDIN_FILENO, to);
    ::_exit(0);
  }).detach();
  copy_until_end(socket.get(), STDOUT_FILENO);
  ::_exit(0);
}

}  // namespace engine::client
