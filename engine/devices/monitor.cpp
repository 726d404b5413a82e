#include "devices/monitor.hpp"

#include <ctime>

#include "os/process.hpp"
#include "os/users.hpp"

namespace engine {

std::map<unsigned, std::optional<CardReading>> SystemMonitor::read_cards() const {
  std::map<unsigned, std::optional<CardReading>> readings;
  for (const Card& card : nvml_.cards()) readings[card.index] = nvml_.read(card.index);
  return readings;
}

Bytes SystemMonitor::private_memory(int pid) const {
  // Going through a large process's pages holds it up, so a quick figure says whether that is needed again.
  constexpr Bytes large = mebibytes(128);
  constexpr std::chrono::seconds validity{1};
  const Bytes anonymous(anonymous_memory_of_tree(pid));
  if (anonymous < large) return Bytes(private_memory_of_tree(pid));
  const auto now = Clock::now();
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(recent_, [&](const auto& entry) { return now - entry.second.taken_at > validity; });
    const auto last = recent_.find(pid);
    if (last != recent_.end() && anonymous < last->second.anonymous * 1.01 && anonymous > last->second.anonymous * 0.99)
      return last->second.own;
  }
  const Bytes own(private_memory_of_tree(pid));
  const std::scoped_lock lock(mutex_);
  recent_[pid] = {now, anonymous, own};
  return own;
}

Seconds SystemMonitor::thread_time() const {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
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
