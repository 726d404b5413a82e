// What the SlurmPlacement learns from squeue: why jobs wait, how long they have left, and what others have left behind.

#include "launch/adopted_worker.hpp"
#include "os/slurm_environment.hpp"
#include "protocol/journal.hpp"
#include "runs/attempt.hpp"
#include "slurm/submitted_job.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds longest_head_start{120};
constexpr Seconds orphan_poll{2};

}  // namespace

void SlurmPlacement::recover(const RunPtr& run) {
  const RunRecord& record = run->record;
  if (!record.job.is_live) return;
  poll_within(Seconds(0));
  const bool is_running = record.state == State::running;
  const auto has_ended = [&] {
    bool found = false;
    wire::read_journal(journal_of(record), INT64_MAX,
                       [&](wire::FromWorker&& message) { found = std::holds_alternative<wire::Ended>(message); });
    return found;
  };
  if (!record.job.srun || !(is_alive(*record.job.srun) || (is_running && has_ended()))) {
    // Without its srun, a worker saves and leaves. end_orphaned_jobs waits for that.
    const auto cause = std::exchange(run->record.stop_cause, {});
    if (!is_running) return;
    const AttemptOutcome outcome =
        judge({.stop_cause = cause && cause->kind >= StopCause::Kind::pause ? cause : std::nullopt,
               .is_unseen = true,
               .never_began = true,
               .carries_on = run->environment != nullptr});
    means_.runs.move(
        run, outcome.transition, outcome.reason,
        outcome.transition == Transition::requeue ? "Its srun ended with the last supervisor." : outcome.message);
    return;
  }
  const auto submitted = jobs_[record.id] = std::make_shared<SubmittedJob>(means_.loop, run);
  ++descriptors_.workers;
  decode(record.job.grant, submitted->grant);
  if (run->environment) queue().environment = slurm::outside_any_job(*run->environment);
  make_job(submitted);
  submitted->grant.job->adopt(*record.job.srun);
  submitted->has_arrived = is_running;
  if (is_running) Attempt::adopt(means_.runs, run, std::make_unique<Allocation>(means_, run, submitted->grant));
  on_moved(*run);
}

void SlurmPlacement::poll_within(Seconds delay) {
  delay = std::min(delay, means_.config.slurm.poll);
  if (!next_poll_.is_set() || next_poll_.remaining() > delay)
    next_poll_.set(delay, [this] { means_.loop.spawn(poll()); });
}

Task<> SlurmPlacement::poll() {
  const auto listing = co_await queue().look();
  for (const auto& [id, submitted] : jobs_) {
    const std::string& name = submitted->grant.request.name;
    if (listing && listing->contains(name)) follow(*submitted, listing->at(name));
  }
  if (!jobs_.empty()) poll_within(means_.config.slurm.poll);
  co_await end_orphaned_jobs(listing);
}

void SlurmPlacement::follow(SubmittedJob& submitted, const slurm::QueueEntry& entry) {
  Run& run = *submitted.run;
  if (std::exchange(run.record.job.id, entry.id).empty()) means_.runs.save(submitted.run);
  if (!submitted.has_arrived && !submitted.is_withdrawn) {
    means_.runs.explain_wait(
        run, Reason::waiting_for_slurm,
        entry.state == "PENDING"
            ? fmt("Slurm job {} is pending: {}.", entry.id, entry.reason)
            : fmt("Slurm job {} is {}.", entry.id, entry.state == "RUNNING" ? "starting" : lowercase(entry.state)));
  }
  if (!submitted.has_arrived || entry.state != "RUNNING" || !entry.time_left || !entry.time_limit) {
    submitted.time_to_leave.cancel();
    return;
  }
  // At the limit Slurm signals a script as well as its worker, and leaves little time for a large checkpoint.
  const Seconds head_start = std::min(*entry.time_limit / 10, longest_head_start);
  submitted.time_to_leave.set(*entry.time_left - head_start, [&run] {
    if (run.attempt && run.spec.abilities.saves)
      run.attempt->ask_to_stop(
          {StopCause::Kind::preempt, Reason::time_limit, "Its Slurm job was near its time limit."});
  });
}

Task<> SlurmPlacement::end_orphaned_jobs(std::shared_ptr<const slurm::Listing> listing) {
  // By now an earlier supervisor's workers have lost their leases, whatever Slurm knows of them.
  const bool all_are_dead =
      means_.loop.now() - started_at_ > wire::lifetime_unheard(means_.config.slurm.lease) + Seconds(2);
  // At first every job with this home's tag: Slurm may have taken one that it was thought to have refused or cancelled.
  std::set<std::string> unwanted;
  for (const auto& [name, entry] : listing ? *listing : slurm::Listing{}) {
    if (!slurm::is_over(entry.state) && entry.state != "COMPLETING") unwanted.insert(name);
  }
  for (const auto& [id, run] : std::map(means_.runs.active())) {
    if (!run->record.job.is_live) continue;
    const std::string name = name_of(run->record);
    unwanted.erase(name);
    if (run->attempt || jobs_.contains(id)) continue;
    std::string state = "UNKNOWN";
    if (listing) state = listing->contains(name) ? listing->at(name).state : "COMPLETED";
    const bool is_gone = slurm::is_over(state) && state != "NODE_FAIL";
    // One that is running is saving, and Slurm's signals would only hurry it.
    if (state == "PENDING" || (all_are_dead && !is_gone)) unwanted.insert(name);
    if (is_gone || all_are_dead) {
      slurm::Srun(means_.loop, home_.slurm_streams() / name).close();
      means_.loop.spawn(remove_journal(journal_of(run->record)));
      run->record.job.end();
      means_.runs.save(run);
      continue;
    }
    if (run->record.state == State::queued)
      means_.runs.explain_wait(*run, Reason::waiting_for_worker, "Its last Slurm job is still ending.");
    poll_within(orphan_poll);
  }
  for (const std::string& name : unwanted) co_await queue().cancel(name);
}

}  // namespace engine
