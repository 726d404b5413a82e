#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "support/cluster.hpp"
#include "support/python.hpp"

namespace engine::test {
namespace {

/// Trains until the file `go` is there, and saves all the while.
std::string until_told() { return unruly("until = 'go'") + "checkpoint_every = '0.2s'\n"; }

std::string why_requeued(const Json& run) { return events_of(run, "queued").back(); }

TEST_CASE("scancel stops a run, and pre-emption moves it to a new job, each with its state saved") {
  Cluster cluster("", 2, GENERATE(Signals::prompt, Signals::slow));
  const std::string partition = GENERATE("main", "graceful");
  const std::string id = cluster.submit(endless(), {"--set", "slurm.partition=" + partition});
  cluster.slurm({"scancel", cluster.once_at_step(id)["slurm"]["job"].text()});
  const Json stopped = cluster.wait(id, 3);
  CHECK(stopped["state"] == "stopped");
  CHECK(stopped["reason"] == "cancelled");

  cluster.json({"resume", id});
  const Json second = cluster.once_running_attempt(id, 2);
  CHECK(contains(events_of(second, "resumed").at(0), fmt("step {},", stopped["step"].integer())));
  cluster.slurm(
      {"srun", "--partition=urgent", "--cpus-per-task=2", "--nodelist=" + second["slurm"]["node"].text(), "true"});
  const Json third = cluster.once_running_attempt(id, 3);
  CHECK(contains(why_requeued(third), "pre-empted"));
  CHECK(events_of(third, "resumed").size() == 2);
}

TEST_CASE("a script that pre-emption ends before its worker is signalled goes on in a new job") {
  Cluster cluster("partition = 'graceful'", 2, Signals::slow);
  const std::string id = cluster.submit(script(cluster, "import time\nprint('asleep', flush=True)\ntime.sleep(600)"));
  once_it_prints(cluster, id, "asleep");
  const std::string node = cluster.show(id)["slurm"]["node"].text();
  cluster.slurm({"srun", "--partition=urgent", "--cpus-per-task=2", "--nodelist=" + node, "true"});
  CHECK(contains(why_requeued(cluster.once(id, "attempts", "2")), "pre-empted"));
}

TEST_CASE("near its time limit or at it, a run saves and goes on in a new job, and one that cannot save fails") {
  Cluster cluster("time = '1h'", 2, Signals::slow);
  const std::string foresees = cluster.submit(endless(), {"--set", "slurm.time=1m"});
  const std::string saves = cluster.submit(endless());
  const std::string forgets = cluster.submit("[model]\nplugin = 'forgetful'\nuntil = 'never'");
  cluster.slurm(
      {"scontrol", "update", "JobId=" + cluster.once_at_step(forgets)["slurm"]["job"].text(), "EndTime=now+2"});
  cluster.slurm({"scontrol", "update", "JobId=" + cluster.once_at_step(saves)["slurm"]["job"].text(), "EndTime=now+3"});
  const Json second = cluster.once_running_attempt(saves, 2);
  CHECK(contains(why_requeued(second), "reached its time limit"));
  CHECK(events_of(second, "resumed").size() == 1);

  const Json failed = cluster.wait(forgets, 1);
  CHECK(cluster.job_field(failed, "JobState") == "TIMEOUT");
  CHECK(failed["reason"] == "time_limit");
  CHECK(contains(failed["message"].text(), "slurm.time"));

  const Json moved = cluster.once_running_attempt(foresees, 2);
  CHECK(contains(why_requeued(moved), "near its time limit"));
  CHECK(events_of(moved, "resumed").size() == 1);
}

TEST_CASE("killing a node's daemon and its jobs loses no trial") {
  Cluster cluster("lease = '6s'");
  const std::string sweep = cluster.submit(until_told() + "[sweep.parameters]\nseed = [1, 2, 3, 4, 5, 6]");
  std::vector<Json> doomed;
  eventually("both nodes are full, and n1's trials have saved", [&] {
    const auto running = cluster.json({"ls", "--state", "running"}).items();
    doomed.clear();
    std::ranges::copy_if(running, std::back_inserter(doomed),
                         [](const Json& run) { return run["slurm"]["node"] == "n1" && run["seconds"].number() > 1; });
    return running.size() == 4 && doomed.size() == 2;
  });
  cluster.kill_node("n1");
  cluster.write("go", "");
  CHECK(cluster.json({"wait", sweep}).pluck("state") ==
        R"(["completed","completed","completed","completed","completed","completed"])");
  for (const Json& before : doomed) {
    const Json after = cluster.show(before["id"].text());
    CHECK(after["slurm"]["node"] == "n2");
    CHECK(contains(why_requeued(after), "lost"));
    CHECK(events_of(after, "resumed").size() == 1);
  }
}

TEST_CASE("a worker that is cut off is dead before its replacement starts") {
  Cluster cluster("lease = '6s'");
  const bool hangs = GENERATE(false, true);
  const std::string id = cluster.submit(unruly(fmt(
      "until = 'go'\ngrandchild = true\nfault = '{}'\nfaulty_attempts = 1\nfault_at = 200", hangs ? "hang" : "none")));
  const Json first = cluster.once_at_step(id);
  if (hangs) once_it_prints(cluster, id, "about to hang");
  const int64_t descendant = std::stoll(cluster.file_of(id, "grandchild.pid"));
  cluster.cut_off(first["slurm"]["node"].text());
  CHECK(is_alive(descendant));

  cluster.once(id, "attempts", "2");
  CHECK(!is_alive(descendant));
  cluster.write("go", "");
  CHECK(cluster.wait(id)["slurm"]["node"].text() != first["slurm"]["node"].text());
  const std::string log = cluster.file_of(id, "output.log");
  CHECK(!contains(log, "Waiting for the run's last worker"));
  if (!hangs) CHECK(log.find("Ended: interrupted") < log.find("Attempt 2"));
}

/// Two runs that are running, and one that is pending.
void once_busy(const Cluster& cluster) {
  eventually("two run and one waits", [&] {
    const auto runs = cluster.json({"ls"}).items();
    return std::ranges::count_if(runs, [](const Json& run) { return run["step"].integer() > 0; }) == 2 &&
           cluster.jobs("pending") == 1;
  });
}

TEST_CASE("a job with this home's tag that no run owns is cancelled, and other jobs are left") {
  Cluster cluster;
  const std::string name = cluster.job_field(cluster.once_at_step(cluster.submit(endless())), "JobName");
  for (const std::string& tag : {std::string("@another"), name.substr(name.find('@'))})
    cluster.slurm({"sbatch", "--hold", "--job-name=9-lost.1" + tag, "--wrap=true"});
  eventually("one is left",
             [&] { return cluster.slurm({"squeue", "-h", "-t", "pending", "-o", "%j"}) == "9-lost.1@another"; });
  CHECK(cluster.jobs("running") == 1);
}

TEST_CASE("Ctrl-C leaves nothing in Slurm's queue") {
  Cluster cluster("", 1);
  Process client = cluster.start({"run", cluster.write("a.toml", endless() + "[sweep.parameters]\nseed = [1, 2, 3]")});
  once_busy(cluster);
  client.signal(SIGINT);
  CHECK(client.wait().status == 3);
  CHECK(cluster.jobs("pending,running") == 0);
  cluster.once_the_queue_is_empty();
}

TEST_CASE("Slurm's jobs, running and pending, are adopted after each of the supervisor's crashes") {
  Cluster cluster("", 1);
  cluster.write("a.toml", unruly("until = 'go'", 30) + "[sweep]\nmax_parallel = 3\nparameters.seed = [1, 2, 3, 4]");
  cluster.json({"run", "--detach", "a.toml"});
  once_busy(cluster);
  for (int crash = 0; crash < 3; ++crash) {
    const int supervisor = cluster.supervisor_pid();
    // With the last, two runs end while no supervisor hears them.
    if (crash == 2) {
      ::kill(supervisor, SIGSTOP);
      cluster.write("go", "");
      eventually("they have ended", [&] {
        return fs::exists(cluster.dir() / "runs/1-a/weights.safetensors") && cluster.jobs("completed") > 0;
      });
    }
    ::kill(supervisor, SIGKILL);
    eventually("there is another",
               [&] { return cluster.supervisor_pid() != supervisor && cluster.supervisor_pid() != 0; });
    if (crash < 2) cluster.once_at_step("1", cluster.show("1")["step"].integer() + 50);
  }
  const Json runs = cluster.json({"wait", "s1"});
  CHECK(runs.pluck("attempts") == "[1,1,1,1]");
  CHECK(events_of(cluster.show("1"), "adopted").size() >= 2);
  for (const Json& run : runs.items()) CHECK(cluster.json({"metrics", run["id"].text()}).size() == 30);
  CHECK(cluster.jobs("all") == 4);
  cluster.once_the_queue_is_empty();
  CHECK(fs::is_empty(cluster.home() / "jobs"));
}

TEST_CASE("a login node that is reaped leaves nothing in Slurm's queue, and its runs resume where they were") {
  Cluster cluster("lease = '6s'", 1);

  cluster.write("a.toml", unruly("until = 'go'\nsave_time = '0.5s'"));
  cluster.json({"run", "--detach", "a.toml", "a.toml", "a.toml"});
  once_busy(cluster);
  const int supervisor = cluster.supervisor_pid();
  std::vector<pid_t> victims = descendants_of(supervisor);
  victims.push_back(supervisor);
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const pid_t victim : victims) ::kill(victim, signal);
  }
  // Only the next supervisor knows of a pending job whose srun is gone.
  CHECK(cluster.json({"ls"}).pluck("state") == R"(["paused","paused","paused"])");
  cluster.once_the_queue_is_empty();

  cluster.write("go", "");
  cluster.json({"resume", "--all"});
  size_t resumed = 0;
  for (const char* id : {"1", "2", "3"}) {
    CHECK(cluster.wait(id)["state"] == "completed");
    resumed += events_of(cluster.show(id), "resumed").size();
  }
  CHECK(resumed == 2);
}

}  // namespace
}  // namespace engine::test
