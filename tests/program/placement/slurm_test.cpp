#include <set>

#include "fake_gpu/cards.hpp"
#include "support/cluster.hpp"
#include "support/python.hpp"

namespace engine::test {
namespace {

std::string trials(int count) {
  return fmt("\n[sweep]\nrepeats = {}\n[sweep.parameters]\n'fit.batch_size' = [8]\n", count);
}

TEST_CASE(
    "on Slurm, a sweep spreads over the nodes, in jobs of a measured size, and gives the weights that it does here",
    "[torch]") {
  Cluster cluster;
  cluster.write("sweep.toml", network(mlp_layers(32), "max_steps = 20") + R"(
[sweep.parameters]
'model.layers.hidden.units' = [32, 64, 128]
'fit.batch_size' = [32, 128]
'optimizer.learning_rate' = [3e-4, 1e-3, 3e-3, 1e-2]
)");
  const Json there = cluster.json({"run", "sweep.toml"});
  const Json here = cluster.json({"run", "sweep.toml", "--set", on_this_machine});
  REQUIRE(there.size() == 24);
  std::set<std::string> nodes;
  for (size_t trial = 0; trial < 24; ++trial) {
    CHECK(there.at(trial)["attempts"] == 1);
    CHECK(here.at(trial)["slurm"].is_null());
    CHECK(weights_of(there.at(trial)) == weights_of(here.at(trial)));
    nodes.insert(there.at(trial)["slurm"]["node"].text());
  }
  CHECK(nodes == std::set<std::string>{"n1", "n2"});

  CHECK(cluster.job_field(there.at(0), "MinMemoryNode") == "1G");
  const double measured = there.at(0)["memory"]["measured"].number();
  const double asked = std::stod(cluster.job_field(there.at(1), "MinMemoryNode")) * (1 << 20);
  CHECK(asked == there.at(1)["memory"]["reserved"].number());
  CHECK(asked > measured);
  CHECK(asked < (measured * 2) + (100 << 20));
}

TEST_CASE("on Slurm, one trial is stopped, paused, set or finished early, and the rest go on") {
  Cluster cluster;
  const std::string sweep = cluster.submit(endless(100) + trials(4));
  eventually("there are four trials", [&] { return cluster.json({"ls"}).size() == 4; });
  for (const char* id : {"1", "2", "3", "4"}) cluster.once_running_attempt(id, 1);
  CHECK(cluster.json({"stop", "1"}).at(0)["state"] == "stopped");
  CHECK(cluster.json({"pause", "2"}).at(0)["state"] == "paused");
  CHECK(cluster.json({"early-stop", "3"}).at(0)["state"] == "completed");
  cluster.json({"set", "4", "optimizer.learning_rate=0.25"});
  eventually("the rate is in force", [&] { return cluster.show("4")["metrics"]["learning_rate"] == 0.25; });
  CHECK(cluster.jobs("running") == 1);

  cluster.json({"resume", "2"});
  const Json resumed = cluster.once_running_attempt("2", 2);
  CHECK(events_of(resumed, "resumed").size() == 1);
  CHECK(resumed["pid"].is_null());
  CHECK(resumed["devices"].at(0).text() == resumed["slurm"]["node"].text() + "/cpu");
  CHECK(contains(cluster.engine({"logs", "2"}).out, "Attempt 2"));
  cluster.json({"stop", sweep});
  CHECK(cluster.jobs("pending,running") == 0);
}

TEST_CASE("on Slurm, a pruner prunes, and a crash is reported as it is here") {
  Cluster cluster;
  const Json runs = cluster.json({"run", cluster.write("sweep.toml", replay("val_loss = [1.0]", 8) + R"(
[sweep]
monitor = 'val_loss'
max_parallel = 1
pruner = { type = 'asha', reduction_factor = 2 }
[sweep.parameters]
'model.metrics.val_loss' = [[0.1], [0.2], [0.3], [0.4]]
)")});
  CHECK(runs.at(0)["state"] == "completed");
  CHECK(runs.at(3)["state"] == "pruned");

  const Json crashed = cluster.run(unruly("fault = 'crash'"), {}, 1);
  CHECK(crashed["reason"] == "crashed");
  CHECK(contains(crashed["message"].text(), "SIGSEGV"));
  CHECK(contains(crashed["message"].text(), "about to crash"));

  const std::string hung = cluster.submit(unruly("fault = 'hang'"));
  once_it_prints(cluster, hung, "about to hang");
  CHECK(cluster.json({"stop", hung, "--force"}).at(0)["state"] == "stopped");
}

TEST_CASE("on Slurm, a script has the engine's client, and sees no GPU that it was not given") {
  Cluster cluster;
  cluster.environment["CUDA_VISIBLE_DEVICES"] = "3";
  const Json run = cluster.run(script(cluster, R"(
import os, engine_sdk
run = engine_sdk.current_run()
for epoch in run.epochs():
    run.report(val_loss=0.5, cards=len(os.environ["CUDA_VISIBLE_DEVICES"]))
)") + "[fit]\nepochs = 2\n[resources]\ndevice = 'cpu'");
  CHECK(run["epoch"] == 2);
  CHECK(run["metrics"]["cards"] == 0);
}

TEST_CASE("a pending job shows Slurm's reason, and the number pending is capped") {
  Cluster cluster("max_pending = 2\noptions = ['--hold']");
  cluster.write("a.toml", replay("", 1));
  cluster.json({"run", "--detach", "a.toml", "a.toml", "a.toml"});
  eventually("it says why", [&] { return contains(cluster.show("2")["message"].text(), "is pending: JobHeldUser"); });
  CHECK(cluster.show("2")["state"] == "queued");
  CHECK(contains(cluster.show("3")["message"].text(), "slurm.max_pending"));
  CHECK(cluster.jobs("pending") == 2);

  cluster.slurm({"scancel", cluster.show("2")["slurm"]["job"].text()});
  CHECK(cluster.wait("2", 3)["reason"] == "cancelled");
  eventually("the third has its place", [&] { return contains(cluster.show("3")["message"].text(), "JobHeldUser"); });
  CHECK(cluster.json({"pause", "3"}).at(0)["state"] == "paused");
  CHECK(cluster.jobs("pending") == 1);
  cluster.slurm({"scontrol", "release", cluster.show("1")["slurm"]["job"].text()});
  CHECK(cluster.wait("1")["state"] == "completed");
}

TEST_CASE("what Slurm could not run is refused in the file, or in Slurm's words") {
  Cluster cluster;
  const auto refusal = [&](const std::string& keys) {
    return cluster.json({"check", cluster.write("a.toml", replay("", 1) + keys)}, 2)["error"]["message"].text();
  };
  CHECK(contains(refusal("[slurm]\npartition = 'mian'"), "a.toml:8"));
  CHECK(contains(refusal("[slurm]\npartition = 'mian'"), "'main'"));
  CHECK(contains(refusal("[slurm]\noptions = ['--mem=1G']"), "resources.memory"));
  CHECK(contains(refusal("[slurm]\noptions = ['touch x']"), "one long option"));
  CHECK(contains(refusal("[slurm]\noptions = ['--gres=scratch:1,gpu:2']"), "slurm.gpu_type"));
  CHECK(contains(refusal("[resources]\ndevice = 'cuda'"), "no CUDA"));
  CHECK(cluster.jobs("all") == 0);

  const Json refused = cluster.run(replay("", 1) + "[slurm]\noptions = ['--constraint=nonesuch']", {}, 1);
  CHECK(refused["reason"] == "refused");
  CHECK(contains(refused["message"].text(), "Invalid feature specification"));
  CHECK(contains(cluster.engine({"ls"}).out, "Invalid feature"));
}

TEST_CASE("without Slurm, a file that goes there is refused") {
  Sandbox box;
  box.environment["PATH"] = "/nowhere";
  box.write("a.toml", replay("", 1) + "[resources]\nlauncher = 'slurm'");
  CHECK(contains(box.json({"run", "a.toml"}, 2)["error"]["message"].text(), "no srun on the PATH"));
}

TEST_CASE("Slurm's settings reach the job as text, after the set-up script") {
  Cluster cluster("time = '90m'");
  const std::string setup = cluster.write(
      "set up $(touch hacked).sh", "echo noise; read -r nothing\nexport MODULE=\"$# loaded in $SLURM_JOB_ID\"\n");
  // As if it were submitted from inside another job.
  cluster.environment["SLURM_JOB_ID"] = "999";
  const Json run = cluster.run("name = 'a|b; $(touch hacked)'\n" + unruly("print = 'MODULE'") +
                               fmt("[resources]\nthreads = 2\n[slurm]\nsetup = '{}'\naccount = 'x;y'\n", setup) +
                               "options = ['--comment=$(touch${IFS}hacked)']");
  CHECK(contains(cluster.file_of("1", "output.log"), fmt("[0 loaded in {}]", run["slurm"]["job"].text())));
  CHECK(cluster.job_field(run, "Comment") == "$(touch${IFS}hacked)");
  CHECK(cluster.job_field(run, "Account") == "x;y");
  CHECK(cluster.job_field(run, "TimeLimit") == "01:30:00");
  CHECK(cluster.job_field(run, "NumCPUs") == "2");
  CHECK(cluster.job_field(run, "JobName").starts_with("1-a_b____touch_hacked_.1@"));
  CHECK(!fs::exists(cluster.dir() / "hacked"));

  cluster.write(setup, "if [ -n \"$SLURM_JOB_ID\" ]; then echo 'no such module' >&2; false; fi\n");
  CHECK(contains(cluster.json({"run", "experiment1.toml"}, 1).at(0)["message"].text(), "no such module"));
  cluster.write(setup, "echo 'module: not found'; false\n");
  CHECK(contains(cluster.json({"run", "experiment1.toml"}, 2)["error"]["message"].text(), "module: not found"));
}

TEST_CASE("a job that runs out of memory is followed by one with twice as much") {
  Cluster cluster;
  // Before it could be measured.
  const std::string id =
      cluster.submit(unruly("holds = '300MiB'\nstep_time = '1h'") + "[slurm]\nfirst_memory = '200MiB'");
  const Json second = cluster.once(id, "attempts", "2");
  CHECK(cluster.job_field(second, "MinMemoryNode") == "400M");
  CHECK(contains(events_of(second, "queued").back(), "ran out of host memory in its job's 200 MiB"));
  cluster.json({"stop", id, "--force"});

  const Json fixed = cluster.run(unruly("holds = '300MiB'\nuntil = 'never'") + "[resources]\nmemory = '200MiB'", {}, 1);
  CHECK(fixed["reason"] == "out_of_memory");
  CHECK(contains(fixed["message"].text(), "resources.memory"));
}

TEST_CASE("a measured run asks for shards of a card where there are any, and else for a whole one") {
  Cluster cluster;
  cluster.write(fake_gpu::Cards(cluster.home()).folder() / "sizes", std::to_string(uint64_t{16} << 30U));
  cluster.write(fake_gpu::Cards(cluster.home()).folder() / "mode", "true");
  // Only the nodes have a driver.
  const std::string driver = build_directory() / "tests" / "fake_driver";
  cluster.write("setup.sh", "export LD_LIBRARY_PATH=" + shell_quoted(driver));
  const auto gres_of = [&](const std::string& partition, const std::string& more = "") {
    const Json run = cluster.run(
        fmt("[model]\nplugin = 'gpu_user'\ntakes = '3GiB'\n{}\n[slurm]\nsetup = 'setup.sh'\npartition = '{}'", more,
            partition));
    CHECK(run["memory"]["measured"] == 3.0 * (1 << 30));
    CHECK(run["devices"].at(0).text().ends_with("/cuda:0"));
    return replace_all(cluster.job_field(run, "TresPerNode"), "gres/", "gres:");
  };
  CHECK(gres_of("shards") == "gres:gpu:1");
  CHECK(gres_of("shards") == "gres:shard:2");
  CHECK(gres_of("gpus") == "gres:gpu:1");
  CHECK(gres_of("gpus") == "gres:gpu:1");

  const std::string grows = "then_takes = '6GiB'\nwhen = 'grow'";
  CHECK(gres_of("shards", grows) == "gres:gpu:1");
  cluster.write("grow", "");
  CHECK(gres_of("shards", grows) == "gres:shard:4");
}

TEST_CASE("commands on another machine reach a supervisor that runs in a job, which submits jobs of its own") {
  Cluster cluster;
  const std::string job =
      cluster.slurm({"sbatch", "--parsable", "--mem=500M", "--output=/dev/null",
                     "--wrap=exec " + shell_quoted((build_directory() / "bin" / "engine").string()) + " serve"});
  eventually("it listens", [&] { return cluster.supervisor_pid() != 0; });
  const fs::path claim = cluster.home() / "supervisor.json";
  json::object claimant = parse_json(read_file(claim)).as_object();
  CHECK(claimant.at("slurm_job") == json::value(job));

  Environment here = cluster.environment;
  cluster.environment["LD_PRELOAD"] = build_directory() / "tests" / "other_machine.so";
  const Json run = cluster.run(replay("loss = [0.5]", 2));
  cluster.environment = here;
  CHECK(run["state"] == "completed");
  CHECK(run["slurm"]["job"].text() != job);
  CHECK(contains(read_file(cluster.home().parent_path() / "slurm" /
                           (claimant.at("slurm_node").as_string().c_str() + std::string(".log"))),
                 fmt("StepId={}.0", job)));

  cluster.slurm({"scancel", "--batch", "--signal=TERM", job});
  cluster.once_the_queue_is_empty();
  CHECK(!fs::exists(claim));
}

}  // namespace
}  // namespace engine::test
