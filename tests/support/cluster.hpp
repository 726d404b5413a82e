#pragma once

#include "support/experiments.hpp"

namespace engine::test {

enum class Signals : uint8_t { prompt, slow };

/// A sandbox beside a real Slurm cluster of its own, to which its runs go. Without Slurm, the test is skipped.
class Cluster : public Sandbox {
 public:
  explicit Cluster(const std::string& settings = "", int cpus_a_node = 2, Signals signals = Signals::prompt)
      : Sandbox("launcher = 'slurm'\n[slurm]\npoll = '0.5s'\nfirst_memory = '1GiB'\n" + settings) {
    for (const char* program : {"slurmctld", "slurmd", "munged", "srun"}) {
      if (find_program(program, {{"PATH", variable(environment, "PATH") + ":/usr/sbin"}}).empty())
        SKIP("Slurm is not installed: on Debian, slurmctld, slurmd, slurm-client and munge");
    }
    if (control({"has-address"}).status != 0)
      SKIP("Slurm needs an address besides 127.0.0.1. This will do: ip address add 127.0.0.2/8 dev lo");
    environment["SLURM_CONF"] = folder_ / "slurm.conf";
    if (signals == Signals::slow) environment["LD_PRELOAD"] = build_directory() / "tests" / "slow_signals.so";
    const Outcome started = control({"start", folder_, std::to_string(cpus_a_node)});
    environment.erase("LD_PRELOAD");
    if (started.status == 0) return;
    control({"stop", folder_});
    FAIL("the cluster did not start:\n" << started.err);
  }
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster() {
    try {
      engine({"shutdown", "--force"});
      control({"stop", folder_});
    } catch (const std::exception& error) {
      std::fputs(error.what(), stderr);
    }
  }

  void kill_node(const std::string& node) const { control({"kill", folder_, node}); }
  void cut_off(const std::string& node) const { control({"freeze", folder_, node}); }

  /// Runs one of Slurm's programs, and gives what it prints.
  std::string slurm(Words words) const {
    words.insert(words.begin(), "/usr/bin/env");
    const Outcome outcome = Process(words, environment, dir()).wait();
    if (outcome.status != 0) FAIL(join(words, " ") << ": " << outcome.err);
    return std::string(trim(outcome.out));
  }

  size_t jobs(const std::string& states) const {
    return count_in(slurm({"squeue", "-h", "-t", states, "-o", "x"}), "x");
  }
  void once_the_queue_is_empty() const {
    eventually("squeue is empty", [&] { return slurm({"squeue", "-h"}).empty(); });
  }

  /// One of the figures of `scontrol show job`, for a run's latest job.
  std::string job_field(const Json& run, const std::string& name) const {
    const std::string shown = slurm({"scontrol", "--oneliner", "show", "job", run["slurm"]["job"].text()});
    const size_t at = shown.find(" " + name + "=");
    return at == std::string::npos ? "" : split(shown.substr(at + name.size() + 2), ' ').front();
  }

  Json once_running_attempt(const std::string& id, int attempt) const {
    once(id, "attempts", std::to_string(attempt));
    return once_at_step(id, show(id)["step"].integer() + 5);
  }

 private:
  Outcome control(Words words) const {
    words.insert(words.begin(), source_directory() / "tests" / "slurm" / "cluster.sh");
    return Process(words, environment, dir()).wait();
  }

  fs::path folder_ = home().parent_path() / "slurm";
};

inline constexpr const char* on_this_machine = "resources.launcher=local";

}  // namespace engine::test
