#include "simulation/machine.hpp"

#include "simulation/worker.hpp"
#include "text/format.hpp"

namespace engine::simulation {

namespace {

class DeadWorker final : public Worker {
 public:
  void open() override {}
  void send(const wire::ToWorker& /*message*/) override {}
  void kill() override {}
};

}  // namespace

Inventory Machine::inventory() const {
  Inventory inventory{.host_total = host_total, .host_budget = host_total * 0.9};
  for (unsigned index = 0; index < outside.size(); ++index) {
    const Card card{index, fmt("GPU-{}", index), "card", card_total};
    inventory.devices.push_back({fmt("cuda:{}", index), card.model, card, card_total, card_budget, slots});
  }
  return inventory;
}

Bytes Machine::used_on(size_t card) const {
  Bytes used = outside[card].held;
  for (const auto& [pid, worker] : workers) {
    if (worker->card == card) used += worker->held;
  }
  return used;
}

std::map<unsigned, std::optional<CardReading>> Machine::read_cards() const {
  std::map<unsigned, std::optional<CardReading>> readings;
  for (unsigned card = 0; card < outside.size(); ++card) {
    CardReading& reading = readings[card].emplace(used_on(card));
    if (!outside[card].held.is_zero()) reading.processes[1] = outside[card].held;
    for (const auto& [pid, worker] : workers) {
      if (worker->card == card && !worker->held.is_zero()) reading.processes[pid] = worker->held;
    }
  }
  return readings;
}

HostMemory Machine::read_host() const {
  return {host_total.count(), host_total.count() - (workers.size() * host_per_worker.count())};
}

std::shared_ptr<Worker> Machine::adopt(const RunRecord& run, WorkerEvents events) {
  if (run.process && workers.contains(run.process->pid)) {
    const auto worker = workers.at(run.process->pid);
    worker->rejoin(run.heard, std::move(events));
    return worker;
  }
  timeline.after(Seconds(0.005), life, [this, run, told = std::move(events)] {
    replay_to_the_end(*this, journal_name(run.id, run.attempts), run.heard, told);
  });
  return std::make_shared<DeadWorker>();
}

std::vector<std::string> Machine::journals() const {
  std::vector<std::string> names;
  names.reserve(journal_files.size());
  for (const auto& [name, messages] : journal_files) names.push_back(name);
  return names;
}

std::shared_ptr<Worker> Machine::launch(const Preload& /*preload*/, const wire::Job& job, WorkerEvents events) {
  const auto worker = std::make_shared<SimulatedWorker>(*this, ++last_pid_, job, std::move(events));
  if (job.kind == wire::JobKind::fit) on_launch(*worker);
  workers[last_pid_] = worker;
  worker->start();
  return worker;
}

void Machine::create(const fs::path& parent, RunRecord& record, const RunSpec& /*spec*/) {
  record.token = std::to_string(++last_token_);
  record.dir = parent / record.token;
  folders[record.token];
}

}  // namespace engine::simulation
