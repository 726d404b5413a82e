// engine-simulation FIRST_SEED COUNT
#include <cstdio>
#include <span>

#include "simulation/rules.hpp"
#include "text/format.hpp"

int main(int argc, char** argv) {
  using namespace engine;
  const std::span arguments(argv, static_cast<size_t>(argc));
  if (arguments.size() != 3) {
    std::fputs("usage: engine-simulation FIRST_SEED COUNT\n", stderr);
    return 2;
  }
  const uint64_t first = std::strtoull(arguments[1], nullptr, 10);
  const uint64_t count = std::strtoull(arguments[2], nullptr, 10);
  simulation::Tally tally;
  int faults = 0;
  for (uint64_t seed = first; seed < first + count && faults < 10; ++seed) {
    std::string fault;
    try {
      simulation::play(seed, tally);
    } catch (const simulation::BrokenRule& rule) {
      fault = rule.message;
    } catch (const std::exception& error) {
      fault = fmt("exception: {}", error.what());
    }
    if (fault.empty()) continue;
    ++faults;
    std::fputs(fmt("seed {}: {}\n", seed, fault).c_str(), stdout);
  }
  for (const auto& [what, times] : tally) std::fputs(fmt("{:>10} {}\n", times, what).c_str(), stdout);
  // Schedules in which nothing happens would break no rule.
  for (const char* what : {"completed finished", "pruned pruned", "stopped user", "failed crashed",
                           "failed out_of_memory", "pre-empted", "ran out of memory", "orphan", "rebooted"}) {
    if (count < 1000 || faults > 0 || tally[what] > 0) continue;
    std::fputs(fmt("never seen: {}\n", what).c_str(), stdout);
    return 1;
  }
  return faults == 0 ? 0 : 1;
}
