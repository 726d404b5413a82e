#include "devices/monitor.hpp"

#include "os/process.hpp"
#include "os/users.hpp"

namespace engine {

std::map<unsigned, std::optional<CardReading>> SystemMonitor::read_cards() const {
  std::map<unsigned, std::optional<CardReading>> readings;
  for (const Card& card : nvml_.cards()) readings[card.index] = nvml_.read(card.index);
  return readings;
}

std::string SystemMonitor::birth_of(int pid) const { return process_birth(pid); }

std::string SystemMonitor::owner_of(int pid) const {
  const auto owner = owner_of_process(pid);
  return owner ? user_name(*owner) : "";
}

std::vector<int> SystemMonitor::process_tree(int pid) const {
  std::vector<int> tree = descendants_of(pid);
  tree.push_back(pid);
  return tree;
}

}  // namespace engine
