#include "supervisor/supervisor.hpp"

#include "launch/local.hpp"
#include "os/files.hpp"

namespace engine {

Supervisor::Supervisor(const Home& its_home, bool stays)
    : home(its_home),
      config_stamp(file_stamp(home.config())),
      config(read_config(home.config())),
      inventory(Inventory::take(config, nvml)),
      store(std::make_unique<Store>(home.database())),
      launcher(std::make_unique<LocalLauncher>(loop, home.directory())),
      server(*this, stays) {}

Task<> Supervisor::read(Store::Job job) {
  co_await loop.until_done([&](Loop::Done done) { store->read(std::move(job), std::move(done)); });
}

Task<> Supervisor::until_committed() {
  co_await loop.until_done([&](Loop::Done done) { store->when_committed(std::move(done)); });
}

void Supervisor::reload_config() {
  const std::string stamp = file_stamp(home.config());
  if (stamp == config_stamp) return;
  config = read_config(home.config());
  config_stamp = stamp;
  Inventory fresh = Inventory::take(config, nvml);
  for (Device device : inventory.devices) {
    const auto is_on_it = [&](const auto& entry) {
      return std::ranges::count(entry.second->record.devices, device.name) > 0;
    };
    if (fresh.index_of(device.name) || std::ranges::none_of(runs.active(), is_on_it)) continue;
    device.retired = true;
    fresh.devices.insert(fresh.devices.begin(), device);
  }
  inventory = std::move(fresh);
  dispatcher.forget_earmark();
  for (const auto& [id, run] : runs.active()) run->options.reset();
  dispatcher.plan_soon();
}

}  // namespace engine
