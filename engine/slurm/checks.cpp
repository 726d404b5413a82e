

#include "experiment/key_checker.hpp"
#include "os/slurm_environment.hpp"
#include "run/error.hpp"
#include "slurm/job_size.hpp"
#include "slurm/placement.hpp"
#include "slurm/verdict.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// Points at config.toml for a key that only it sets.
std::string complaint(const Home& home, const Document& document, const std::string& key, const std::string& problem) {
  if (!value_at(document.tree, key).is_null()) return document.complaint(key, problem);
  return fmt("{}: {}: {}", home.config().string(), key, problem);
}

}  // namespace

Task<Environment> SlurmPlacement::environment_for_checks(Document document, Environment environment) {
  std::string setup = text_of(value_at(document.tree, "slurm.setup"));
  setup = setup.empty() ? text_of(member(means_.config.slurm.defaults, "setup"))
                        : absolute_path(setup, document.origin_of("slurm.setup").directory);
  if (std::error_code ignored; !fs::is_regular_file(setup, ignored)) co_return environment;

  const auto command = slurm::after_setup(setup, {"/usr/bin/env", "-0"});
  const ProgramOutput output =
      co_await children_.run(command, slurm::outside_any_job(environment), means_.config.load_timeout);
  if (output.status != 0 || output.out.empty()) {
    throw UsageError(
        complaint(home_, document, "slurm.setup",
                  fmt("{} {}. It is sourced here too, to check the file; only in a job is SLURM_JOB_ID set.\n{}", setup,
                      describe_exit(output.status), slurm::slurms_words(output.err))));
  }
  environment.clear();
  for (const std::string& entry : split(output.out, '\0')) {
    if (const size_t equals = entry.find('='); equals != std::string::npos)
      environment[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  co_return environment;
}

Task<std::vector<DeviceChoice>> SlurmPlacement::check(const Document& document, const RunSpec& spec,
                                                      const Environment& environment) {
  const slurm::Settings settings = settings_for(spec, environment);
  for (const std::string& option : settings.options) {
    if (const std::string problem = slurm::complaint_about(option); !problem.empty())
      throw UsageError(complaint(home_, document, "slurm.options", problem));
  }
  if (find_program("srun", environment).empty()) {
    throw UsageError(document.complaint(
        "resources.launcher", R"(it goes to Slurm, and there is no srun on the PATH. Use a login node, or "local".)"));
  }
  const auto nodes = co_await survey(environment);
  slurm::Offer offer;
  try {
    offer = nodes->offer_of(settings.partition);
  } catch (const UsageError& error) {
    throw UsageError(complaint(home_, document, "slurm.partition", error.what()));
  }
  try {
    const std::string model =
        model_on_slurm(settings, wants_gpus(resources_of(spec.experiment), spec.abilities, offer));
    co_return std::vector{DeviceChoice{model, model}};
  } catch (const UsageError& error) {
    throw UsageError(document.complaint("resources.device", error.what()));
  }
}

}  // namespace engine
