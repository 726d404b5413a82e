#pragma once

#include <deque>

#include "home/home.hpp"
#include "launch/children.hpp"
#include "store/backlog.hpp"
#include "submission/environment_store.hpp"
#include "sweeps/lookup.hpp"

namespace engine {

/// Calls `on_end` for each run, and each whole sweep, that ends. The call is stored with the ending, and forgotten only
/// when it has been made.
class EndHooks final : public RunListener, public SweepListener {
 public:
  EndHooks(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, Lookup& lookup, const Config& config,
           const EnvironmentStore& environments, Children& children, const Home& home)
      : loop_(loop),
        storage_(storage),
        runs_(runs),
        sweeps_(sweeps),
        lookup_(lookup),
        config_(config),
        environments_(environments),
        children_(children),
        receipts_(home.end_calls()) {}

  /// Takes up those that an earlier supervisor left. Call it before any run can end.
  Task<> recover();
  bool is_idle() const { return callers_ == 0; }

  void on_moved(Run& run) override;
  void on_saved(const SweepPtr& sweep) override;

 private:
  void add(backlog::EndCall call, const json::object& experiment);
  void enqueue(backlog::EndCall call);
  Task<> work();
  /// Gives what went wrong, or "".
  Task<std::string> make(const backlog::EndCall& call);
  Task<> report(std::string subject, std::string problem);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  Lookup& lookup_;
  const Config& config_;
  const EnvironmentStore& environments_;
  Children& children_;
  fs::path receipts_;
  std::deque<backlog::EndCall> queue_;
  int callers_ = 0;
};

}  // namespace engine
