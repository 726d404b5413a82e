// Drives a sweep's sampler as the supervisor does, without a process for each trial. It prints a point's parameters as
// a line of JSON, and reads its loss, until the sweep's trials are used up.

#include <iostream>

#include "study/study.hpp"

int main(int count, char** words) {
  using namespace engine;
  if (count != 2) return 2;
  const SweepConfig config(read_experiment(words[1]));
  Study study(config);
  search::Point point;
  for (int64_t made = 0; made < config.planned().value_or(0); ++made) {
    point = study.chooser(made, point)();
    std::cout << dump_json(config.params_of(point)) << '\n' << std::flush;
    double loss = 0;
    if (!(std::cin >> loss)) return 1;
    study.mark_tried(point);
    study.note({.id = RunId{made + 1},
                .trial = {made + 1, point},
                .state = State::completed,
                .monitor = "loss",
                .best = EpochRecord{.epoch = 1, .metrics = {{"loss", loss}}}});
  }
  return 0;
}
