#pragma once

#include "devices/monitor.hpp"
#include "local/compute_meter.hpp"
#include "local/ledger.hpp"
#include "runs/dispatcher.hpp"

namespace engine {

enum class Context { none, held, cannot_say };

/// A run as seen from outside.
struct Sample {
  Bytes process;
  /// The most on any of its cards, if the driver could say.
  std::optional<Bytes> gpu;
  /// Nothing if it was not looked for, or a card did not answer.
  std::optional<Context> context;
  bool has_loaded_cuda = false;
  std::optional<ProcessorTime> processor;
};

/// Samples every run's process tree and every card. This is the second tier of enforcement, which catches what no
/// allocator counts, and how the memory held by other programs, and each run's compute, are known.
class RunMonitor {
 public:
  RunMonitor(Loop& loop, Runs& runs, Dispatcher& dispatcher, DeviceLedger& ledger, const MachineMonitor& machine)
      : loop_(loop), runs_(runs), dispatcher_(dispatcher), ledger_(ledger), machine_(machine) {}

  /// Samples for as long as it is wanted: while any run is active on this machine.
  void keep_watching(bool is_wanted);
  /// False until the first sample after a rest, so that nothing is placed by old figures.
  bool is_current() const { return current_; }

  Task<> sample_all();
  Task<Sample> sample(RunPtr run);

 private:
  struct Subject;
  struct Guest;
  struct Readings;

  Task<> watch();
  Task<Readings> take_readings(std::vector<RunPtr> runs);
  void account_for_external_usage(const Readings& readings);
  void account_for_card(unsigned card, const CardReading& reading, const Readings& readings);
  void enforce(const Readings& readings);
  void apportion_utilization(const Readings& readings);

  Loop& loop_;
  Runs& runs_;
  Dispatcher& dispatcher_;
  DeviceLedger& ledger_;
  const MachineMonitor& machine_;
  std::map<unsigned, UtilizationWindow> windows_;
  Seconds cost_{};  ///< of the last sample
  bool is_wanted_ = false;
  bool watching_ = false;
  bool current_ = false;
};

}  // namespace engine
