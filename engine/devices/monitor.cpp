#include "devices/monitor.hpp"

#include "os/process.hpp"

namespace engine {

std::map<unsigned, std::optional<CardReading>> SystemMonitor::read_cards() const {
  std::map<unsigned, std::optional<CardReading>> readings;
  for (const Card& card : nvml_.cards()) readings[card.index] = nvml_.read(card.index);
  return readings;
}

std::string SystemMonitor::birth_of(int pid) const { return process_birth(pid); }

std::vector<int> SystemMonitor::process_tree(int pid) const {
  std::vector<int> tree = descendants_of(pid);
  tree.push_back(pid);
  return tree;
}

}  // namespace engine
