#include "cli/submission/experiments.hpp"
#include "cli/submission/following.hpp"

namespace engine::cli {
namespace {

int rerun(const Arguments& arguments) {
  return submit_and_follow(
      "rerun",
      {{"targets", arguments.list("RUN")}, {"set", encode(assignments_in(arguments))}, {"caller", this_caller()}},
      arguments, print_results);
}

}  // namespace

Verb rerun_verb() {
  return {"rerun",
          "Run a run or a sweep again, on the code, plugin builds and settings that it had",
          {one_run(),
           {"--set", "Change a key, as in --set seed=1", Option::many, "KEY=VALUE"},
           {"--name", "What to call the new one", Option::one, "NAME"},
           {"--device", "cpu, cuda, cuda:2, or a list to choose from", Option::one, "DEVICE"},
           after_option(),
           {"--detach", "Return at once, and leave it going"}},
          rerun};
}

}  // namespace engine::cli
