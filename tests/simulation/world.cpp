#include "simulation/world.hpp"

#include "simulation/commands.hpp"
#include "simulation/rules.hpp"
#include "text/format.hpp"

namespace engine::simulation {
namespace {

Config config() { return {.stop_grace = Seconds(2), .measure_deadline = Seconds(30), .load_timeout = Seconds(30)}; }

Task<> recover(Life& life, Seconds delay, bool after_a_crash) {
  co_await life.loop.sleep(delay);
  co_await life.supervisor.recover(after_a_crash);
  life.is_ready = true;
}

void restart(World& world, bool is_a_crash) {
  Machine& machine = world.machine;
  if (world.life) world.life->store.crash();
  for (const auto& [pid, worker] : machine.workers) worker->lose_supervisor();
  ++machine.lives;
  machine.life = std::make_shared<bool>();
  world.life = std::make_unique<Life>(machine, world.database);
  const Seconds delay = world.timeline.milliseconds(0, world.timeline.one_in(3) ? 4000 : 50);
  world.life->loop.spawn(recover(*world.life, is_a_crash ? delay : Seconds(0), is_a_crash));
}

void reboot(World& world) {
  Machine& machine = world.machine;
  ++machine.boots;
  world.has_told_runs_to_leave = true;
  for (auto& [token, folder] : machine.folders) folder.is_held = true;
  restart(world, false);
  for (const auto& [pid, worker] : std::exchange(machine.workers, {})) worker->vanish();
}

/// Plays events until `is_done`. False if they run out, or ten simulated minutes pass.
bool play_until(World& world, const std::function<bool()>& is_done) {
  const Seconds deadline = world.timeline.now() + Seconds(600);
  while (true) {
    world.life->loop.catch_up();
    check_reservations(world);
    if (world.life->is_over) {
      restart(world, false);
    } else if (is_done()) {
      return true;
    } else if (!world.timeline.play_next() || world.timeline.now() > deadline) {
      return false;
    }
  }
}

void pass(World& world, Seconds time) {
  const auto has_passed = std::make_shared<bool>(false);
  world.timeline.after(time, has_passed, [&] { *has_passed = true; });
  play_until(world, [&] { return *has_passed; });
}

void do_something(World& world, Tally& tally) {
  Timeline& chance = world.timeline;
  Machine& machine = world.machine;
  const int64_t choice = chance.between(0, 12);
  if (choice == 0 && chance.one_in(4)) {
    ++tally["rebooted"];
    reboot(world);
  } else if (choice <= 1) {
    ++tally["supervisor killed"];
    tally["orphan"] += std::ssize(machine.workers);
    restart(world, true);
  } else if (choice == 2) {
    const auto card = static_cast<size_t>(chance.between(0, std::ssize(machine.outside) - 1));
    const Bytes free = Machine::card_total - (machine.used_on(card) - machine.outside[card].held);
    const Bytes wanted = chance.one_in(3) ? Bytes() : mebibytes(static_cast<uint64_t>(chance.between(1000, 15000)));
    if (chance.now() - machine.outside[card].since > OutsideProgram::noticed_after)
      machine.outside[card] = {std::min(wanted, free), chance.now()};
  } else if (world.life->is_ready) {
    give_a_command(world);
  }
}

void settle(World& world) {
  const auto is_quiet = [&] {
    const Life& life = *world.life;
    return life.is_ready && life.commands_under_way == 0 && life.supervisor.stopping.is_idle() &&
           world.machine.workers.empty();
  };
  if (!play_until(world, is_quiet)) report_waiting(world);
}

}  // namespace

Life::Life(Machine& machine, Database& database)
    : loop(machine.timeline),
      store(machine.timeline, database),
      supervisor({loop, store, machine, machine, machine, machine}, config(), machine.inventory(),
                 fs::temp_directory_path(), {}) {}

void play(uint64_t seed, Tally& tally) {
  World world(seed);
  world.machine.on_launch = [&](const SimulatedWorker& worker) {
    check_launch(world, worker);
    ++tally["launched"];
  };
  world.machine.on_begin = [&](const SimulatedWorker& worker) { check_beginning(world, worker); };
  restart(world, false);
  for (int64_t left = world.timeline.between(4, 16); left > 0; --left) {
    // Often at once, so that commands and crashes meet work that is half done.
    pass(world, world.timeline.milliseconds(0, world.timeline.one_in(2) ? 100 : 2500));
    do_something(world, tally);
  }

  pass(world, OutsideProgram::noticed_after);
  std::ranges::fill(world.machine.outside, OutsideProgram{});
  play_until(world, [&] { return world.life->is_ready && !world.life->supervisor.dispatcher.is_closed; });
  enable_devices(world);
  settle(world);
  check_that_it_carried_on(world);
  resume_everything(world);
  settle(world);
  // For the last commit.
  pass(world, Seconds(1));
  check_results(world, tally);
}

}  // namespace engine::simulation
