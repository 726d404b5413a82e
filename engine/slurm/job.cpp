#include "slurm/job.hpp"

#include <sys/wait.h>

#include <csignal>

#include "protocol/journal.hpp"
#include "runs/folders.hpp"
#include "text/format.hpp"

namespace engine::slurm {
namespace {

// For the node agent to notice that its time is up, and for the kernel to end what it kills.
constexpr Seconds fence_slack{2};
constexpr Seconds sruns_leaving_time{20};

}  // namespace

Job::Job(Loop& loop, Queue& queue, const fs::path& folder, std::string name, Seconds lease, Waiting waiting)
    : loop_(loop),
      queue_(queue),
      name_(std::move(name)),
      lease_(lease),
      waiting_(std::move(waiting)),
      srun_(loop, folder / name_),
      silence_(loop) {}

ProcessRecord Job::submit(Children& children, const Request& request, const Environment& environment) {
  std::vector<std::string> arguments = srun_arguments(request);
  arguments.insert(arguments.begin(), program_path("srun", environment));
  ProcessRecord process = srun_.start(children, arguments, environment, on_sruns_exit());
  loop_.spawn(listen(shared_from_this()));
  return process;
}

void Job::adopt(const ProcessRecord& srun) {
  const wire::Reconnect reconnect{random_word()};
  greeting_ += reconnect.mark;
  srun_.adopt(srun, on_sruns_exit());
  tell(reconnect);
  loop_.spawn(listen(shared_from_this()));
}

std::function<void(int)> Job::on_sruns_exit() {
  return [self = shared_from_this()](int status) { self->loop_.spawn(conclude(self, status)); };
}

void Job::begin(const Preload& preload, const wire::Job& job, WorkerEvents events) {
  events_ = std::move(events);
  has_begun_ = true;
  held_back_.emplace();
  tell(wire::Begin{job, preload.library_path, lease_});
  loop_.post([started = events_.started] { started(0); });
}

void Job::rejoin(const fs::path& journal, int64_t heard, WorkerEvents events) {
  events_ = std::move(events);
  journal_ = journal;
  heard_ = heard;
  has_begun_ = is_rejoining_ = account_.arrived = true;
  send(wire::Rejoin{heard});
  expect_word_within(lease_);
}

void Job::open() { srun_.send(std::exchange(held_back_, {}).value_or("")); }

void Job::send(const wire::ToWorker& message) { tell(wire::ForWorker{message}); }

void Job::tell(const wire::ToNode& message) {
  if (held_back_) {
    *held_back_ += wire::to_frame(message);
  } else {
    srun_.send(wire::to_frame(message));
  }
}

void Job::kill() {
  if (has_begun_) {
    tell(wire::Kill{});
  } else {
    withdraw();
  }
}

void Job::withdraw() {
  if (std::exchange(is_withdrawn_, true)) return;
  srun_.signal(SIGTERM);
  silence_.set(sruns_leaving_time, [this] { srun_.signal(SIGKILL); });
}

Task<> Job::listen(std::shared_ptr<Job> self) {
  while (co_await self->srun_.receive(self->inbox_)) self->deliver();
}

void Job::deliver() {
  if (!is_greeted_) {
    const size_t at = inbox_.find(greeting_);
    is_greeted_ = at != std::string::npos;
    if (!is_greeted_) return;
    inbox_.erase(0, at + greeting_.size());
  }
  for (wire::FromNode message; !is_withdrawn_ && !account_.was_cut_off && !account_.left;) {
    try {
      if (!wire::take_frame(inbox_, message)) return;
    } catch (const std::exception& error) {
      log_line(fmt("The stream of Slurm job {} is garbled: {}", name_, error.what()));
      account_.was_cut_off = true;
      srun_.signal(SIGKILL);
      return;
    }
    hear(std::exchange(message, {}));
  }
}

void Job::hear(wire::FromNode&& message) {
  if (auto* passed = std::get_if<wire::OfWorker>(&message); passed != nullptr && has_begun_) {
    // What comes before that follows a gap, and is said again.
    if (std::holds_alternative<wire::Rejoined>(passed->message)) is_rejoining_ = false;
    if (!is_rejoining_) on_message(std::move(passed->message));
  }
  if (const auto* arrived = std::get_if<wire::Arrived>(&message)) on_arrived(*arrived);
  if (const auto* pulse = std::get_if<wire::Pulse>(&message)) {
    expect_word_within(lease_);
    tell(wire::Renew{pulse->sent_at});
    if (on_pulse) on_pulse(*pulse);
  }
  if (std::holds_alternative<wire::Terminating>(message)) account_.was_terminated = true;
  if (const auto* left = std::get_if<wire::Left>(&message)) {
    account_.left = true;
    account_.was_cut_off = left->lease_ran_out;
    status_ = left->status;
    silence_.set(sruns_leaving_time, [this] { srun_.signal(SIGKILL); });
  }
}

void Job::on_arrived(const wire::Arrived& arrived) {
  if (is_rejoining_ && !arrived.has_begun) {
    never_began_ = true;
    withdraw();
  }
  if (std::exchange(account_.arrived, true)) return;
  expect_word_within(lease_);
  waiting_.arrived(arrived);
}

void Job::on_message(wire::FromWorker&& message) {
  if (const auto* ended = std::get_if<wire::Ended>(&message)) {
    has_ended_ = true;
    account_.was_interrupted = ended->reason == "interrupted";
  }
  events_.message(std::move(message));
}

void Job::expect_word_within(Seconds patience) {
  heard_at_ = Clock::now();
  silence_.set(patience, [this] {
    // This process may be the one that stood still.
    srun_.drain(inbox_);
    deliver();
    if (silence_.is_set()) return;
    account_.was_cut_off = true;
    srun_.signal(SIGKILL);
  });
}

Task<> Job::ask_for_state() {
  // What ended it is hidden while it is completing, which takes for ever on a node that is lost.
  const auto deadline = Clock::now() + lease_;
  for (Seconds rest{}; Clock::now() < deadline; rest = (rest * 2) + Seconds(0.25)) {
    co_await loop_.sleep(rest);
    const auto listing = co_await queue_.look();
    if (!listing) {
      if (!account_.was_queued) co_return;
      continue;
    }
    if (!listing->contains(name_)) co_return;
    const std::string& state = listing->at(name_).state;
    account_.state = state;
    account_.was_preempted = listing->at(name_).is_preempted;
    if (is_over(state)) co_return;
    if (state != "COMPLETING") co_await queue_.cancel(name_);
  }
}

Task<> Job::conclude(std::shared_ptr<Job> self, int sruns_status) {
  Account& account = self->account_;
  self->srun_.drain(self->inbox_);
  self->deliver();
  self->silence_.cancel();
  account.words = self->srun_.close();
  if (self->is_rejoining_)
    wire::read_journal(self->journal_, self->heard_,
                       [&](wire::FromWorker&& message) { self->on_message(std::move(message)); });
  // It ended while there was no supervisor to hear.
  const bool is_unseen = self->is_rejoining_ && !account.left && (self->has_ended_ || self->never_began_);
  account.left = account.left || is_unseen;
  account.was_queued = account.arrived || account.words.find("waiting for resources") != std::string::npos;

  Exit exit{.status = self->status_, .is_unseen = is_unseen, .never_began = self->never_began_};
  const bool is_unaccounted_for = self->has_begun_ && !account.left;
  const auto dead_by = self->heard_at_ + wire::lifetime_unheard(self->lease_) + fence_slack;
  // As it does when it kills a whole job for its memory.
  const bool node_spoke = !account.was_cut_off && account.words.find("being killed") != std::string::npos;
  if (is_unaccounted_for && !node_spoke && self->on_lost) self->on_lost(dead_by - Clock::now());
  // An srun that was killed has told Slurm nothing, and one that was signalled as it submitted may have left a job.
  if (WIFSIGNALED(sruns_status) || self->is_withdrawn_) co_await self->queue_.cancel(self->name_);
  const bool was_signalled = account.was_terminated || account.was_interrupted;
  if (!self->is_withdrawn_ && (sruns_status != 0 || was_signalled || account.was_cut_off || !account.left)) {
    if (!account.was_cut_off) co_await self->ask_for_state();
    exit.intervention = verdict_on(account);
    // Its node agent cancels the job itself when its lease has run out.
    if (is_unseen && exit.intervention == Intervention::cancelled) exit.intervention = Intervention::none;
    exit.problem = slurms_words(account.words);
    if (exit.problem.empty()) exit.problem = "srun " + describe_exit(sruns_status);
  }
  const bool node_cleared_it = node_spoke && account.state != "NODE_FAIL" && is_over(account.state.value_or(""));
  if (is_unaccounted_for && !node_cleared_it) co_await self->loop_.sleep(dead_by - Clock::now());

  const auto exited = self->has_begun_ ? self->events_.exited : self->waiting_.exited;
  self->events_ = {};
  self->waiting_ = {};
  self->on_pulse = nullptr;
  self->on_lost = nullptr;
  std::exchange(self->on_over, nullptr)();
  exited(exit);
}

}  // namespace engine::slurm
