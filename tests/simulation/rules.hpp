#pragma once

#include "simulation/world.hpp"

// What must hold. Each throws a BrokenRule if it does not.
namespace engine::simulation {

/// The supervisor catches any std::exception.
struct BrokenRule {
  std::string message;
};

/// After every event: no card has more promised than its budget and its slots.
void check_reservations(const World& world);
/// A run has one worker at a time, none once it has finished or been stopped, and none on memory that is taken.
void check_launch(World& world, const SimulatedWorker& worker);
/// No attempt trains twice, whenever its supervisor dies.
void check_beginning(World& world, const SimulatedWorker& worker);
/// A crash alone leaves nothing for anybody to resume.
void check_that_it_carried_on(World& world);
/// Once all is quiet: each run is there, has ended as its workers did, and failed only for a cause.
void check_results(World& world, Tally& tally);
[[noreturn]] void report_waiting(const World& world);

}  // namespace engine::simulation
