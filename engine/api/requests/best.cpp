#include "api/request.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "study/leaderboard.hpp"

namespace engine {

Task<json::value> handle_best(Request& request) {
  const Targets targets = co_await request.targets(Naming::newest);
  if (targets.sweeps.empty())
    throw UsageError("this takes a sweep, such as s3. `engine show` gives a run's best epoch.");
  json::value noise = co_await request.backend.sweeps.noise_in(targets.sweeps.front());
  const Sweep& sweep = *targets.sweeps.front();
  json::object winner = winner_of(sweep);
  winner["noise"] = std::move(noise);
  for (auto& [key, value] : public_goals(*sweep.config, sweep.study)) winner[key] = std::move(value);
  winner["sweep"] = label(sweep.record.id);
  winner["monitor"] = sweep.study.monitor();
  winner["mode"] = sweep.study.mode();
  winner["repeats"] = sweep.config->settings().repeats;
  const RunPtr run = co_await request.backend.runs.load(decoded<RunId>(winner.at("runs").at(0)));
  if (!run) throw std::runtime_error("its best run has just been removed.");
  winner["file"] = (fs::path(run->record.dir) / folder::experiment).string();
  winner["experiment"] = run->spec.experiment;
  co_return winner;
}

}  // namespace engine
