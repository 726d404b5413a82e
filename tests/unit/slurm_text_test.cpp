#include <catch2/catch_test_macros.hpp>

#include "slurm/job_size.hpp"
#include "slurm/queue.hpp"
#include "slurm/survey.hpp"
#include "slurm/verdict.hpp"

// What clusters say that the tests' own does not.
namespace engine::slurm {
namespace {

TEST_CASE("sinfo's typed GPUs and socket lists are counted") {
  const Survey survey(
      "c1|cpu*|192000|(null)|8\n"
      "g1|gpu|512000|gpu:a100:4(S:0,1),shard:a100:32(S:0,1),scratch:900|64\n"
      "g2|gpu|256000|gpu:v100:1(S:0),gpu:t4:1(S:1),shard:8(S:0-1)|6\n");
  CHECK(survey.offer_of("").most_gpus == 0);
  CHECK(survey.offer_of("").most_memory == mebibytes(192000));
  CHECK(survey.offer_of("cpu,gpu").most_gpus == 4);
  CHECK(survey.offer_of("gpu").shards_a_gpu == 4);
  CHECK(survey.shards_a_gpu("g1") == 8);
  CHECK(survey.shards_a_gpu("c1") == 0);
}

TEST_CASE("where Slurm does not know its nodes' memory, none is asked for") {
  const Offer offer = Survey("n1|lab*|1|(null)|8\n").offer_of("");
  const auto arguments = srun_arguments(size_job({}, {}, {}, {.first_memory = gibibytes(8)}, offer, false));
  CHECK(std::ranges::none_of(arguments, [](const std::string& word) { return word.starts_with("--mem"); }));
}

TEST_CASE("squeue's times and reasons are read, for this home's jobs alone") {
  const Listing listing = parse_listing(
      "7|RUNNING|1-02:03:04|2-00:00:00|2026-01-02T03:04:05|1-a.1@home|None\n"
      "8|PENDING|NOT_SET|30:00|N/A|2-a.1@home|ReqNodeNotAvail, UnavailableNodes:g[1-2]\n"
      "9|RUNNING|5:00|UNLIMITED|N/A|1-a.1@other|None\n",
      "@home");
  REQUIRE(listing.size() == 2);
  CHECK(listing.at("1-a.1@home").time_left == Seconds(93784));
  CHECK(listing.at("1-a.1@home").is_preempted);
  CHECK(!listing.at("2-a.1@home").is_preempted);
  CHECK(listing.at("2-a.1@home").time_left == std::nullopt);
  CHECK(listing.at("2-a.1@home").time_limit == Seconds(1800));
  CHECK(listing.at("2-a.1@home").reason == "ReqNodeNotAvail, UnavailableNodes:g[1-2]");
}

TEST_CASE("a job's ending is told by its state, and by srun's words where that is hidden") {
  using enum Intervention;
  CHECK(verdict_on({.state = "OUT_OF_MEMORY", .arrived = true, .left = true}) == out_of_memory);
  CHECK(verdict_on({.state = "NODE_FAIL", .arrived = true}) == node_lost);
  CHECK(verdict_on({.state = "FAILED", .arrived = true, .left = true}) == none);
  CHECK(verdict_on({.state = "CANCELLED", .arrived = true}) == node_lost);
  CHECK(verdict_on({.state = "COMPLETED", .arrived = true, .was_interrupted = true, .left = true}) == none);
  CHECK(verdict_on({.state = "COMPLETING", .words = "CANCELLED AT 12:00 DUE TO TIME LIMIT", .arrived = true}) ==
        time_limit);
  const std::string policy = "\nJob violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
  CHECK(verdict_on({.words = "srun: error: QOSMaxSubmitJobPerUserLimit" + policy}) == busy);
  CHECK(verdict_on({.words = "srun: error: QOSMaxWallDurationPerJobLimit" + policy}) == refused);
  CHECK(verdict_on({.state = "CANCELLED", .words = "srun: error: Nodes g1 are still not ready"}) == node_lost);
  CHECK(verdict_on({.words = "srun: error: Invalid account or account/partition combination specified"}) == refused);
}

}  // namespace
}  // namespace engine::slurm
