#include "slurm/job.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "os/socket.hpp"
#include "text/format.hpp"

namespace engine::slurm {
namespace {

// For the node agent to notice that its time is up, and for the kernel to end what it kills.
constexpr Seconds fence_slack{2};
constexpr Seconds sruns_leaving_time{20};

}  // namespace

Job::Job(Loop& loop, Queue& queue, std::string name, Seconds lease, Waiting waiting)
    : loop_(loop), queue_(queue), name_(std::move(name)), lease_(lease), waiting_(std::move(waiting)), silence_(loop) {}

void Job::submit(Children& children, const Request& request, const Environment& environment) {
  std::vector<std::string> arguments = srun_arguments(request);
  arguments.insert(arguments.begin(), program_path("srun", environment));
  auto [input, its_input] = socket_pair(SOCK_STREAM);
  auto [output, its_output] = socket_pair(SOCK_STREAM);
  printed_ = output_buffer();
  // If the supervisor dies, a pending job must go and a running one must have time to save. SIGALRM does just that to
  // srun. SIGPIPE would have it kill the job, so it holds the reading end of its own output too.
  srun_ = spawn({.arguments = arguments,
                 .environment = environment,
                 .descriptors = {its_input.get(), its_output.get(), printed_.get(), output.get()},
                 .signal_when_orphaned = SIGALRM});
  children.watch(srun_, [self = shared_from_this()](int status) {
    self->srun_ = 0;
    self->loop_.spawn(conclude(self, status));
  });
  input_.emplace(loop_, std::move(input));
  output_.emplace(loop_, std::move(output));
  loop_.spawn(listen(shared_from_this()));
}

void Job::begin(const Preload& preload, const wire::Job& job, WorkerEvents events) {
  events_ = std::move(events);
  has_begun_ = true;
  tell(wire::Begin{job, preload.library_path, lease_});
}

void Job::send(const wire::ToWorker& message) { tell(wire::ForWorker{message}); }

void Job::tell(const wire::ToNode& message) {
  if (input_) input_->send(wire::to_frame(message));
}

void Job::kill() {
  if (has_begun_) {
    tell(wire::Kill{});
  } else if (!std::exchange(is_withdrawn_, true)) {
    signal_srun(SIGTERM);
    silence_.set(sruns_leaving_time, [this] { signal_srun(SIGKILL); });
  }
}

void Job::signal_srun(int signal) const {
  if (srun_ != 0) ::kill(srun_, signal);
}

Task<> Job::listen(std::shared_ptr<Job> self) {
  while (self->output_ && co_await self->output_->receive(self->inbox_)) self->deliver();
}

void Job::deliver() {
  if (!is_greeted_) {
    const size_t at = inbox_.find(wire::node_greeting);
    is_greeted_ = at != std::string::npos;
    if (!is_greeted_) return;
    inbox_.erase(0, at + wire::node_greeting.size());
  }
  for (wire::FromNode message; !is_withdrawn_ && !account_.was_cut_off && !account_.left;) {
    try {
      if (!wire::take_frame(inbox_, message)) return;
    } catch (const std::exception& error) {
      log_line(fmt("The stream of Slurm job {} is garbled: {}", name_, error.what()));
      account_.was_cut_off = true;
      signal_srun(SIGKILL);
      return;
    }
    hear(std::exchange(message, {}));
  }
}

void Job::hear(wire::FromNode&& message) {
  if (const auto* passed = std::get_if<wire::OfWorker>(&message); passed != nullptr && has_begun_) {
    if (const auto* ended = std::get_if<wire::Ended>(&passed->message))
      account_.was_interrupted = ended->reason == "interrupted";
    events_.message(wire::FromWorker(passed->message));
  }
  if (const auto* arrived = std::get_if<wire::Arrived>(&message); arrived != nullptr && !account_.arrived) {
    account_.arrived = true;
    expect_word_within(lease_);
    waiting_.arrived(*arrived);
  }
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
    silence_.set(sruns_leaving_time, [this] { signal_srun(SIGKILL); });
  }
}

void Job::expect_word_within(Seconds patience) {
  heard_at_ = Clock::now();
  silence_.set(patience, [this] {
    // This process may be the one that stood still.
    if (output_) output_->drain(inbox_);
    deliver();
    if (silence_.is_set()) return;
    account_.was_cut_off = true;
    signal_srun(SIGKILL);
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
  if (self->output_) self->output_->drain(self->inbox_);
  self->deliver();
  self->silence_.cancel();
  self->input_.reset();
  self->output_.reset();
  account.words = contents_of(std::exchange(self->printed_, {}));
  account.was_queued = account.arrived || account.words.find("waiting for resources") != std::string::npos;

  Exit exit{self->status_, ""};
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
