#pragma once

#include "submission/checker.hpp"

namespace engine {

/// Holds runs and sweeps back until their prerequisites have completed, and says meanwhile what they wait for.
class Dependencies final : public RunListener, public SweepListener {
 public:
  Dependencies(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, Lookup& lookup, const Dispatcher& dispatcher,
               Checker& checker)
      : loop_(loop),
        storage_(storage),
        runs_(runs),
        sweeps_(sweeps),
        lookup_(lookup),
        dispatcher_(dispatcher),
        checker_(checker) {}

  void review_soon();
  /// The ids of those that are waiting for `id`.
  std::vector<std::string> waiting_for(const std::string& id) const;

  void on_changed(const Run& run) override;
  void on_saved(const SweepPtr& sweep) override;

 private:
  Task<> review_all();
  Task<> review(Target waiter);
  void explain(const Target& waiter, const std::string& message, std::optional<State> blocked_by);
  void fail(const Target& waiter, const std::string& message);
  bool is_ready(const Target& waiter) const;
  Task<> release(Target waiter);
  Task<CheckedFile> check_again(Target waiter);
  Task<> let_go(Target waiter, CheckedFile file);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  Lookup& lookup_;
  const Dispatcher& dispatcher_;
  Checker& checker_;
  // All by id.
  std::map<std::string, Target> waiters_;
  std::map<std::string, Target> awaited_;
  std::set<std::string> being_released_;
  bool is_due_ = false;
  bool is_reviewing_ = false;
};

}  // namespace engine
