// Scripts of several ranks, on Gloo.
#include <catch2/generators/catch_generators.hpp>

#include "support/cluster.hpp"
#include "support/unedited.hpp"

namespace engine::test {
namespace {

constexpr const char* two_ranks = "torchrun --nproc_per_node 2 --master_port 29500 ";

std::string port_of(const Sandbox& box, const std::string& id) {
  const std::string log = box.file_of(id, "output.log");
  return log.substr(log.rfind("port "), 11);
}

TEST_CASE("ranks: two torchrun runs go at once; one is paused and resumed, and its ranks agree") {
  const Project project;
  const std::string command = std::string(two_ranks) + "with_ranks.py --sdk";
  for (const char* gate : {"0-25", "0-50"}) project.close(gate);
  const Words ids{project.start_command({}, command), project.start_command({}, command)};
  project.once_at(ids[1], "0-25");
  CHECK(project.pause_and_resume_at(ids[0], "0-25")["step"] == 26);
  for (const std::string& id : ids) project.once_at(id, "0-50");
  project.open("0-50");

  for (const std::string& id : ids) CHECK(project.wait(id)["step"] == 60);
  const std::string log = project.file_of(ids[0], "output.log");
  CHECK(count_in(log, "\nresult ") == 2);
  CHECK(results_in(log).size() == 1);
  CHECK(results_in(log) == results_in(project.file_of(ids[1], "output.log")));
  CHECK(project.json({"metrics", ids[0]}).pluck("step") == "[20,40,60]");
  CHECK(port_of(project, ids[0]) != port_of(project, ids[1]));
}

TEST_CASE("ranks: what they all print is logged, and only rank 0's is read") {
  const Project project;
  project.write("prints.py", R"(import torch.distributed as ranks
ranks.init_process_group("gloo")
for epoch in range(3):
    print(f"val_loss: {3 - epoch + 10 * ranks.get_rank()}\n", end="")
    ranks.barrier()
)");
  project.run_command({}, std::string(two_ranks) + "prints.py");
  CHECK(project.json({"metrics", "1"}).pluck("val_loss") == "[3.0,2.0,1.0]");
  CHECK(contains(project.file_of("1", "output.log"), "val_loss: 11"));
}

TEST_CASE("ranks: one that runs out of memory under torchrun is recognised") {
  const Project project;
  project.write("full.py", R"(import torch, torch.distributed as ranks
ranks.init_process_group("gloo")
if ranks.get_rank() == 1:
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
ranks.barrier()
)");
  CHECK(project.run_command({}, std::string(two_ranks) + "full.py", 1).at(0)["reason"] == "out_of_memory");
}

TEST_CASE("ranks: a framework's own are paused and resumed together") {
  const std::string command =
      GENERATE("python with_lightning.py --devices 2", "torchrun --standalone --nproc_per_node 2 with_transformers.py");
  CAPTURE(command);
  const Project project;
  Process by_hand = project.by_hand(command);
  project.close("0-15");
  const std::string id = project.start_command({}, command);
  CHECK(project.pause_and_resume_at(id, "0-15")["step"] == 16);
  CHECK(project.wait(id)["step"] == 30);
  const std::string log = project.file_of(id, "output.log");
  CHECK(count_in(log, "\nresult ") == 2);
  CHECK(results_in(log) == results_in(by_hand.wait().out));
  CHECK(project.json({"metrics", id}).size() == 3);
}

TEST_CASE("ranks: those of a plain loop take a rate, and stop, at the same step") {
  const Project project;
  for (const char* gate : {"0-5", "0-25"}) project.close(gate);
  project.write("run.sh", "accelerate launch --multi_gpu --num_processes 2 with_ranks.py && echo exported\n");
  const std::string id = project.start_command({}, "sh run.sh");
  project.once_at(id, "0-5");
  project.json({"set", id, "optimizer.learning_rate=0.001"});
  project.open("0-5");
  const Json stopped = project.tell_at(id, "0-25", "stop");
  CHECK(stopped["state"] == "stopped");
  CHECK(stopped["metrics"]["val_loss"] == 1);
  const std::string log = project.file_of(id, "output.log");
  CHECK(count_in(log, "\nresult 0.001 ") == 2);
  CHECK(results_in(log).size() == 1);
  CHECK(port_of(project, id) != "port 29500.");
  CHECK_FALSE(contains(log, "exported"));
}

TEST_CASE("ranks: a rank's exception is the run's message") {
  const Project project;
  const Json run = project.run_command({}, std::string(two_ranks) + "with_ranks.py --fail", 1).at(0);
  CHECK(run["message"].text().starts_with("command: ValueError: rank 1 has no data (on rank 1)\n"));
}

TEST_CASE("ranks: a script that keeps its state on rank 0 alone trains, and is not paused") {
  const Project project;
  project.close("0-25");
  const std::string id = project.start_command({}, std::string(two_ranks) + "with_ranks.py --sdk first");
  project.once_at(id, "0-25");
  CHECK(project.engine({"pause", id}).status == 1);
  project.open("0-25");
  CHECK(project.wait(id)["step"] == 60);
  CHECK(contains(events_of(project.show(id), "warning").at(0), "on every rank"));
}

TEST_CASE("on Slurm, Lightning starts its own ranks, and a script on a GPU has cores for its loaders") {
  Cluster cluster;
  Project::furnish(cluster);
  const Outcome ran = cluster.engine({"run", "--json", "--set", "resources.gpus=0", "--set", "slurm.first_memory=4GiB",
                                      "--", "python", "with_lightning.py", "--devices", "2"});
  CHECK(ran.json().at(0)["step"] == 30);
  CHECK(count_in(cluster.file_of("1", "output.log"), "\nresult ") == 2);

  const Json on_gpu = cluster.engine({"run", "--json", "--set", "resources.gpus=1", "--", "true"}).json().at(0);
  CHECK(cluster.job_field(on_gpu, "NumCPUs") == "2");
  CHECK(contains(cluster.engine({"run", "--set", "resources.gpus=2", "--", "true"}).err, "needs 2 GPUs on one node"));
}

}  // namespace
}  // namespace engine::test
