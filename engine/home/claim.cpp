#include "home/claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "os/files.hpp"
#include "os/machine.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds lapse{300};

/// By the file server's clock, since the machines' own may differ.
Seconds age_of_claim(const Home& home) {
  const Fd probe = open_file(home.starter_lock(), O_RDWR | O_CREAT, 0600);
  ::futimens(probe.get(), nullptr);
  struct stat now{};
  struct stat then{};
  if (::fstat(probe.get(), &now) != 0 || ::stat(home.claim().c_str(), &then) != 0) return lapse;
  return Seconds(now.st_mtime - then.st_mtime);
}

}  // namespace

std::optional<Claimant> claimant_elsewhere(const Home& home) {
  const auto text = try_read_file(home.claim());
  if (!text) return std::nullopt;
  Claimant claimant;
  try {
    decode(parse_json(*text), claimant);
  } catch (const std::exception&) {
    return std::nullopt;  // Half written. If that is still going on, its writer finds that it has lost.
  }
  // The host name survives a reboot, and the boot id survives a rename or a container.
  const bool is_here = claimant.host == host_name() || claimant.boot == boot_id();
  return is_here || age_of_claim(home) >= lapse ? std::nullopt : std::optional(claimant);
}

std::string claimed_elsewhere(const Home& home, const Claimant& claimant) {
  return fmt(
      "the supervisor of {0} is on {1}, as process {2}. Give this command on {1}, or give each machine an ENGINE_HOME "
      "of its own. If that supervisor is dead, wait {3} or delete {4}.",
      home.directory().string(), claimant.host, claimant.pid, human(lapse), home.claim().string());
}

Claim::Claim(const Home& home) : file_(home.claim()) {
  const Environment environment = current_environment();
  const std::string node = variable(environment, "SLURMD_NODENAME");
  text_ = dump_json(encode(
      Claimant{host_name(), boot_id(), ::getpid(), node.empty() ? "" : variable(environment, "SLURM_JOB_ID"), node}));
  const bool was_there = fs::exists(file_);
  if (const auto claimant = claimant_elsewhere(home)) throw std::runtime_error(claimed_elsewhere(home, *claimant));
  if (was_there) ::unlink(file_.c_str());
  if (const Fd file(::open(file_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)); file) {
    write_all(file.get(), text_, file_.native());
  } else if (errno != EEXIST) {
    throw_errno("cannot write " + file_.string());
  }
  // Two machines may have found the same lapsed claim, or one the other's half-written one. The later wins.
  if (is_on_network_file_system(home.directory()))
    std::this_thread::sleep_for(std::chrono::milliseconds(was_there ? 1000 : 100));
  if (!renew())
    throw std::runtime_error(fmt("another machine has just started a supervisor for {}.", home.directory().string()));
}

Claim::~Claim() {
  if (try_read_file(file_) == text_) ::unlink(file_.c_str());
}

bool Claim::renew() const {
  // While the file server is unreachable, nobody else can have taken the claim.
  if (const auto text = try_read_file(file_); text && *text != text_) return false;
  return ::utimensat(AT_FDCWD, file_.c_str(), nullptr, 0) == 0 || errno != ENOENT;
}

}  // namespace engine
