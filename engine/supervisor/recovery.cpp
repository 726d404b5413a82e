// How a supervisor takes up what an earlier one has left.

#include "runs/attempt.hpp"
#include "supervisor/supervisor.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// For workers to answer. One that does not is taken at its record's word.
constexpr Seconds patience{3};

class Recovery {
 public:
  explicit Recovery(Supervisor& supervisor) : all_(supervisor), loop_(supervisor.effects.loop) {}

  Task<> run(bool after_a_crash) {
    co_await load();
    const auto has_a_process = [&](const auto& entry) {
      const auto& process = entry.second->record.process ? entry.second->record.process : entry.second->record.job.srun;
      return process && all_.effects.machine.birth_of(process->pid) == process->birth;
    };
    carries_on_ = after_a_crash || std::ranges::any_of(all_.runs.active(), has_a_process);
    for (const SweepPtr& sweep : sweeps_) take_up(sweep);
    for (const auto& [id, run] : std::map(all_.runs.active())) take_up(run);

    co_await until_none(&Attempt::is_rejoining);
    for (const auto& [id, run] : std::map(all_.runs.active())) {
      if (run->attempt) run->attempt->catch_up();
    }
    // So that the first command finds those that have ended as they now are.
    co_await until_none(&Attempt::has_exited);
    for (const auto& [id, run] : std::map(all_.runs.active())) {
      if (run->record.state == State::queued && !run->environment)
        all_.runs.move(run, Transition::pause, Reason::interrupted, was_interrupted);
    }
  }

 private:
  Task<> load() {
    std::vector<RunRecord> unsettled;
    std::set<SweepId> sweeps;
    co_await all_.storage.read([&](Database& database) {
      all_.runs.last_id = database.counter("run");
      all_.runs.last_submission = database.counter("submission");
      all_.sweeps.last_id = database.counter("sweep");
      unsettled = database.unsettled_runs();
      for (const SweepRecord& sweep : database.sweeps_in(State::running)) sweeps.insert(sweep.id);
    });
    co_await all_.footprints.load();
    co_await all_.local.load_disabled();
    std::set<int64_t> submissions;
    for (const RunRecord& record : unsettled) {
      const RunPtr run = co_await all_.runs.load(record.id);
      if (record.sweep) sweeps.insert(*record.sweep);
      if (submissions.insert(record.submission).second) co_await all_.spare_copies.discard(run->spec.submitter);
    }
    for (const SweepId id : sweeps) {
      const SweepPtr sweep = co_await all_.sweeps.load(id);
      if (sweep && sweep->record.state == State::running) sweeps_.push_back(sweep);
    }
  }

  /// Null if what was submitted with it does not carry on.
  std::shared_ptr<const Environment> environment_of(const Submitter& submitter) {
    if (!carries_on_ || !submitter.environment) return nullptr;
    const auto [known, is_new] = environments_.try_emplace(submitter.environment->shared_memory);
    if (auto recalled = is_new ? all_.environments.recall(*submitter.environment) : std::nullopt)
      known->second = std::make_shared<const Environment>(std::move(*recalled));
    return known->second;
  }

  void take_up(const SweepPtr& sweep) {
    sweep->environment = environment_of(sweep->spec.submitter);
    if (!sweep->environment) {
      all_.sweeps.move(sweep, State::paused, Reason::interrupted, was_interrupted);
      return;
    }
    Sweeps::hold(sweep);
    loop_.spawn(carry_on(all_, sweep));
  }

  /// Loading its model may take seconds, which commands need not wait for.
  static Task<> carry_on(Supervisor& all, SweepPtr sweep) {
    try {
      co_await all.settings.describe_plugins(sweep, *sweep->environment);
    } catch (const std::exception& error) {
      if (sweep->record.state == State::running)
        all.sweeps.move(sweep, State::paused, Reason::interrupted, fmt("{} {}", error.what(), was_interrupted));
    }
    all.sweeps.carry_on(sweep);
  }

  void take_up(const RunPtr& run) {
    if (is_active(run->record.state)) run->environment = environment_of(run->spec.submitter);
    for (const auto& [launcher, placement] : all_.dispatcher.placements()) placement->recover(run);
    all_.runs.save(run);
    // Whoever was waiting for its figures has gone.
    if (!run->spec.is_probe || !is_active(run->record.state)) return;
    if (run->attempt) {
      run->attempt->ask_to_stop({StopCause::Kind::stop, Reason::interrupted, ""});
    } else {
      all_.runs.move(run, Transition::stop, Reason::interrupted, "");
    }
  }

  Task<> until_none(bool (Attempt::*is_so)() const) {
    const auto deadline = loop_.now() + patience;
    const auto holds = [&](const auto& entry) { return entry.second->attempt && (*entry.second->attempt.*is_so)(); };
    while (loop_.now() < deadline && std::ranges::any_of(all_.runs.active(), holds))
      co_await loop_.sleep(Seconds(0.005));
  }

  Supervisor& all_;
  Loop& loop_;
  bool carries_on_ = false;
  std::vector<SweepPtr> sweeps_;
  std::map<std::string, std::shared_ptr<const Environment>> environments_;
};

}  // namespace

Task<> Supervisor::recover(bool after_a_crash) {
  dispatcher.is_closed = true;
  Recovery recovery(*this);
  co_await recovery.run(after_a_crash);
  dispatcher.is_closed = false;
  dispatcher.plan_soon();
  dependencies.review_soon();
  local.tidy_soon();
}

}  // namespace engine
