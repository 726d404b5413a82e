#include "supervisor/serve.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <thread>

#include "api/server.hpp"
#include "home/claim.hpp"
#include "launch/local.hpp"
#include "loop/system_loop.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/resources.hpp"
#include "os/socket.hpp"
#include "runs/attempt.hpp"
#include "slurm/placement.hpp"
#include "store/threaded_store.hpp"
#include "supervisor/installation.hpp"
#include "supervisor/standby.hpp"
#include "supervisor/supervisor.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// A supervisor on its way out holds the lock for a moment after it has stopped listening.
bool take_over(const Home& home, const Fd& lock_file) {
  const auto deadline = Clock::now() + std::chrono::seconds(30);
  while (!try_lock(lock_file)) {
    if (connect_to(home.socket())) return false;
    if (const auto claimant = claimant_elsewhere(home)) throw std::runtime_error(claimed_elsewhere(home, *claimant));
    if (Clock::now() > deadline) {
      throw std::runtime_error(
          fmt("another supervisor holds {} but does not answer. If it runs on another machine, give each machine its "
              "own ENGINE_HOME.",
              home.supervisor_lock().string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

/// A supervisor on this machine's clock, processes, devices and disks, with Slurm and the control socket.
struct Daemon {
  Daemon(const Home& its_home, bool stays)
      : home(its_home), server(backend(), supervisor.config, supervisor.descriptors, events, home.socket(), stays) {
    supervisor.ledger.others.join(first_config.shared_dir, home.directory());
    supervisor.dispatcher.add("slurm", slurm);
    supervisor.runs.add_listener(slurm);
    supervisor.runs.add_listener(events);
    supervisor.runs.add_listener(end_hooks);
    supervisor.runs.add_listener(record_files);
    supervisor.sweeps.add_listener(events);
    supervisor.sweeps.add_listener(end_hooks);
    supervisor.sweeps.add_listener(record_files);
    supervisor.dispatcher.why_none_can_start = [this] {
      return installation.has_changed()
                 ? fmt("The engine in {} is being replaced, and this starts when the new one is in place. If it has "
                       "been removed, give another engine `shutdown`, and then `resume --all`.",
                       program_directory().string())
                 : "";
    };
  }

  Backend backend() {
    Supervisor& all = supervisor;
    return {loop,
            all.storage,
            all.runs,
            all.sweeps,
            all.lookup,
            all.dispatcher,
            all.footprints,
            all.plugins,
            all.checker,
            all.submissions,
            all.stopping,
            all.settings,
            all.resuming,
            all.removal,
            all.cleaning,
            all.importing,
            end_hooks,
            record_files,
            all.local,
            all.ledger,
            all.monitor,
            home.directory() / "probes",
            [this] { reload_config(); }};
  }

  void reload_config() {
    const std::string stamp = file_stamp(home.config());
    if (stamp == config_stamp) return;
    supervisor.config = read_config(home.config());
    config_stamp = stamp;
    supervisor.ledger.others.join(supervisor.config.shared_dir, home.directory());
    supervisor.local.replace_inventory(Inventory::take(supervisor.config, nvml));
    supervisor.dispatcher.plan_soon();
  }

  Home home;
  SystemLoop loop;
  std::string config_stamp = file_stamp(home.config());
  Config first_config = read_config(home.config());
  Nvml nvml;
  SystemMonitor machine{nvml};
  std::unique_ptr<Store> store = std::make_unique<ThreadedStore>(home.database());
  Children children{loop};
  Installation installation{loop, children};
  LocalLauncher launcher{loop, children, home.workers()};
  EnvironmentStore environments{home.directory()};
  DiskFolders folders;
  PluginCopies copies{home.plugin_copies()};
  Supervisor supervisor{{loop, *store, launcher, machine, folders, environments},
                        first_config,
                        Inventory::take(first_config, nvml),
                        home.directory(),
                        copies};
  SlurmPlacement slurm{{loop, supervisor.config, supervisor.runs, supervisor.footprints, supervisor.dispatcher, copies},
                       supervisor.storage,
                       supervisor.descriptors,
                       children,
                       home};
  EndHooks end_hooks{loop,
                     supervisor.storage,
                     supervisor.runs,
                     supervisor.sweeps,
                     supervisor.lookup,
                     supervisor.config,
                     environments,
                     children,
                     home};
  RecordFiles record_files{loop, supervisor.storage, supervisor.runs};
  EventStream events;
  Server server;
  // Last, since a supervisor that cannot even be made is not to be started again.
  Standby standby{loop, children, home};
};

Task<> start(Daemon& daemon, std::function<void()> on_ready, std::exception_ptr& failure) {
  try {
    co_await daemon.end_hooks.recover();
    co_await daemon.supervisor.recover(daemon.standby.follows_a_crash());
    co_await daemon.record_files.recover();
    daemon.server.listen();
    on_ready();
  } catch (...) {
    failure = std::current_exception();
    daemon.loop.stop();
  }
}

Task<> keep_claim(Daemon& daemon, const Claim& claim) {
  for (bool is_ours = true; is_ours;) {
    co_await daemon.loop.sleep(Claim::renewal_period);
    co_await daemon.loop.offload([&] { is_ours = claim.renew(); });
  }
  log_line("Its home has been deleted, or taken over by another machine. Its workers will save and pause.");
  daemon.standby.dismiss();
  for (const auto& [id, run] : daemon.supervisor.runs.active()) {
    if (run->attempt)
      run->attempt->tell("pause", {{"reason", "interrupted"}, {"message", "Its supervisor has lost its home."}});
  }
  ::_exit(1);
}

Task<> make_way_for_upgrade(Daemon& daemon) {
  co_await daemon.installation.until_replaced();
  while (daemon.server.is_busy() || daemon.supervisor.dispatcher.is_closed) co_await daemon.loop.sleep(Seconds(0.02));
  daemon.standby.hand_over();
  daemon.server.close();
}

Task<> end_on_signal(Daemon& daemon) {
  daemon.standby.dismiss();
  co_await daemon.supervisor.stopping.pause_everything(Reason::interrupted, "The supervisor was told to end.");
  co_await daemon.record_files.flush();
  co_await daemon.server.close_when_answered();
}

}  // namespace

bool serve(const Home& home, bool stays, const std::function<void()>& on_ready) {
  ::umask(077);
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  if (descriptor_limit() < DescriptorBudget::least_limit) {
    throw std::runtime_error(
        fmt("the supervisor needs to open {} files at once, and `ulimit -Hn` allows {}. Raise that.",
            DescriptorBudget::least_limit, descriptor_limit()));
  }
  const Fd lock_file = open_file(home.supervisor_lock(), O_RDWR | O_CREAT);
  if (!take_over(home, lock_file)) return false;

  const Claim claim(home);

  // Never destroyed: tasks that are still waiting refer to it. Only the store has anything to finish.
  Daemon& daemon = *new Daemon(home, stays);
  asio::signal_set signals(daemon.loop.context(), SIGINT, SIGTERM, SIGHUP);
  signals.async_wait([&](const boost::system::error_code& error, int) {
    if (!error) daemon.loop.spawn(end_on_signal(daemon));
  });
  std::exception_ptr failure;
  daemon.loop.spawn(start(daemon, on_ready, failure));
  daemon.loop.spawn(keep_claim(daemon, claim));
  daemon.loop.spawn(make_way_for_upgrade(daemon));
  daemon.loop.run();
  daemon.standby.dismiss();
  daemon.supervisor.spare_copies.discard_all();
  daemon.supervisor.plugins.forget_unused(*daemon.store);
  daemon.supervisor.environments.forget_finished(*daemon.store);
  daemon.store.reset();
  if (failure) std::rethrow_exception(failure);
  return true;
}

}  // namespace engine
