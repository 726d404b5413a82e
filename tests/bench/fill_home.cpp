// Fills a new ENGINE_HOME as months of work would. usage: fill-home DATABASE RUNS EPOCHS
// Run 1, "marathon", has that many epochs, and a spike of 9 in its loss at 7/10 of the way. The others have ten.
#include <cmath>
#include <filesystem>
#include <random>

#include "store/database.hpp"
#include "store/holdings.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

void add_run(Database& database, int64_t id, int64_t epochs, double began, std::mt19937& random) {
  std::uniform_real_distribution<double> unit;
  const double rate = std::pow(10, -4 + (3 * unit(random)));
  const double floor = 0.2 + (0.3 * unit(random));
  RunRecord run{.id = RunId{id}, .name = id == 1 ? "marathon" : fmt("net-{}", id), .submission = id};
  run.params = {{"optimizer.learning_rate", rate}, {"model.layers.hidden.units", 32 << (id % 4)}};
  run.devices = {"cpu"};
  run.attempts = 1;
  run.epoch = run.epochs = run.step = epochs;
  run.steps_per_epoch = 1;
  run.seconds = Seconds(25);
  run.monitor = "val_loss";
  run.mode = "min";
  run.memory.reserved.device = run.memory.peak.device = mebibytes(100 << (id % 4));
  run.submitted_at = began;
  run.started_at = began;
  for (int64_t epoch = 1; epoch <= epochs; ++epoch) {
    const double loss = floor + std::exp(-5.0 * static_cast<double>(epoch) / static_cast<double>(epochs));
    run.metrics = {{"loss", id == 1 && epoch == epochs * 7 / 10 ? 9 : loss + (0.05 * unit(random))},
                   {"val_loss", loss + (0.1 * unit(random))},
                   {"learning_rate", rate}};
    const EpochRecord report{epoch, epoch, Seconds(0.01), run.metrics};
    database.put(run.id, report);
    if (!run.best || number_of(report.metrics.at("val_loss")) < number_of(run.best->metrics.at("val_loss")))
      run.best = report;
  }
  run.state = State::running;
  holdings::note(database.sqlite(), run, began);
  run.state = id % 50 == 0 ? State::stopped : State::completed;
  run.ended_at = began + run.seconds.count();
  holdings::note(database.sqlite(), run, began + run.seconds.count());
  database.put(run);
  database.put(run.id, RunSpec{.submitter = {std::filesystem::current_path()}});
}

}  // namespace
}  // namespace engine

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const int64_t runs = std::stoll(arguments[2]);
  const int64_t epochs = std::stoll(arguments[3]);
  std::mt19937 random(static_cast<unsigned>(runs));
  engine::Database database(arguments[1]);
  database.transaction([&] {
    const double now = engine::unix_time();
    for (int64_t id = 1; id <= runs; ++id)
      engine::add_run(database, id, id == 1 ? epochs : 10, now - (10 * static_cast<double>(runs - id + 3)), random);
  });
}
