#include "worker/fit/fit.hpp"

#include <ranges>

#include "run/folder.hpp"
#include "text/format.hpp"
#include "worker/inputs/initial_weights.hpp"
#include "worker/inputs/inputs.hpp"
#include "worker/run_log.hpp"

namespace engine {
namespace {

using wire::Outcome;

constexpr int64_t measured_steps = 3;
constexpr Seconds progress_period{0.1};
constexpr Seconds look_around_period{1};
// A checkpoint is followed by at least this many times its own cost in training.
constexpr double checkpoint_stretch = 50;

/// The value at a live key's path.
const json::value& setting_at(const json::value& experiment, std::string path) {
  std::ranges::replace(path, '.', '/');
  return experiment.at_pointer("/" + path);
}

}  // namespace

Fit::Fit(const wire::Job& job, SupervisorChannel& channel, Host& host, Model& model, Chain& chain)
    : job_(job),
      channel_(channel),
      host_(host),
      model_(model),
      chain_(chain),
      settings_(member(host.experiment(), "fit")),
      checkpointer_(job, host, model, chain, state_),
      memory_(job, channel, model),
      watchdog_(job, channel, host, model),
      scorer_(settings_, model.directions()),
      changes_to_replay_(job.changes) {
  if (const auto* limit = member(settings_, "max_steps").if_int64()) max_steps_ = *limit;
  host_.attach(this);
}

wire::Ended Fit::run() {
  try {
    start();
    loop();
    check_surroundings();
    save_ending();
  } catch (...) {
    fail_with_exception();
  }
  const StopRequest ending = *due_stop();
  wire::Ended ended{ending.outcome, ending.reason, ending.message};
  try {
    if (began_) chain_.end(to_abi(ending));
    fail_if_diverged(ending);
    if (!failure_ && model_.saves() && !job_.is_probe) {
      checkpointer_.save_weights(fs::path(job_.run_dir) / folder::weights);
      ended.weights_epoch = state_.weights_epoch;
    }
    if (began_ && ending.outcome != Outcome::fail) send_progress();
  } catch (...) {
    fail_with_exception();
  }
  try {
    model_.end(to_abi(failure_ ? *due_stop() : ending));
  } catch (...) {
    fail_with_exception();
  }
  ended = failure_.value_or(ended);
  ended.program = host_.program();
  return ended;
}

void Fit::start() {
  for (const auto& key : job_.live_keys) state_.hyperparameters[key] = number_of(setting_at(host_.experiment(), key));
  for (const Change& change : job_.changes | std::views::reverse) {
    if (change.from) state_.hyperparameters[change.key] = *change.from;
  }
  const auto initial = state_.hyperparameters;
  const auto saved = model_.loads() ? checkpointer_.open_checkpoint() : nullptr;
  set_hyperparameter("fit.epochs", state_.hyperparameters.at("fit.epochs"));
  if (std::exchange(state_.extensions, job_.extensions) != job_.extensions) state_.finishing.clear();
  stops_ = state_.finishing;
  tick();

  plan_ = model_.create();
  if (const auto* steps = member(settings_, "steps_per_epoch").if_int64()) plan_.steps_per_epoch = *steps;
  host_.run().steps_per_epoch = plan_.steps_per_epoch;
  if (const fs::path first = initial_weights(host_.experiment()); !saved && !first.empty())
    load_initial_weights(first, host_, model_);
  chain_.create();
  if (saved) {
    checkpointer_.load(*saved);
    checkpointer_.link_best();
    for (const EpochRecord& record : state_.history) scorer_.add(record);
    for (const auto& [key, value] : state_.hyperparameters) {
      if (initial.contains(key) && value != initial.at(key)) set_hyperparameter(key, value);
    }
    host_.record_event("resumed", fmt("From the checkpoint at step {}, with {} finished.", state_.step,
                                      count_of(static_cast<size_t>(state_.epoch), "epoch")));
  }
  channel_.send(wire::Started{state_.history, scorer_.score(), state_.epoch});
  tick();
  next_checkpoint_ = state_.seconds + Seconds(quantity_of(member(settings_, "checkpoint_every")));
  began_ = true;
  chain_.call(&engine_callback::on_train_begin);
}

void Fit::loop() {
  for (;;) {
    if (channel_.has_updates() || !changes_to_replay_.empty()) handle_commands();
    if (state_.stage == Stage::between_epochs && is_exhausted()) add_stop({Outcome::finish, true, "finished", ""});
    if (const StopRequest* due = due_stop()) {
      // As with fit.max_steps, an epoch that is cut short at a report counts.
      if (at_report_ && due->outcome != Outcome::suspend) {
        count_epoch();
        send_report(true);
      }
      return;
    }
    if (!mid_step_ && state_.seconds >= next_checkpoint_ && state_.stage != Stage::validating) {
      checkpoint(2);
      if (due_stop() != nullptr || channel_.has_updates()) continue;
    }
    if (state_.seconds >= next_progress_) send_progress();
    if (state_.seconds >= next_look_around_) check_surroundings();
    switch (state_.stage) {
      case Stage::between_epochs: begin_epoch(); break;
      case Stage::training: train_step(); break;
      case Stage::validating: validation_step(); break;
    }
  }
}

bool Fit::is_exhausted() const {
  return state_.epoch >= host_.run().epochs || (max_steps_ > 0 && state_.step >= max_steps_);
}

const StopRequest* Fit::due_stop() const {
  const bool is_scored = at_report_ && state_.history.back().metrics.contains(scorer_.score().monitor);
  const bool epoch_is_over =
      is_scored || (state_.stage == Stage::between_epochs && (state_.epoch > 0 || is_exhausted()));
  const Outcome least_in_step = at_report_ ? Outcome::finish : Outcome::fail;
  const StopRequest* due = nullptr;
  for (const StopRequest& request : stops_) {
    if (request.at_epoch_end && !epoch_is_over) continue;
    if (mid_step_ && model_.saves() && request.outcome < least_in_step) continue;
    if (due == nullptr || request.outcome > due->outcome) due = &request;
  }
  return due;
}

void Fit::begin_epoch() {
  state_.stage = Stage::training;
  state_.batch = 0;
  state_.metrics.clear();
  tick();
  state_.epoch_began = state_.seconds;
  host_.run().validation_batch = 0;
  model_.begin(ENGINE_PHASE_TRAIN);
  chain_.call(&engine_callback::on_epoch_begin);
}

void Fit::train_step() {
  if (!mid_step_) {
    step_began_ = state_.seconds;
    chain_.call(&engine_callback::on_batch_begin);
  }
  mid_step_ = true;
  at_report_ = false;
  const uint32_t answer = model_.step(ENGINE_PHASE_TRAIN);
  if (answer == ENGINE_REPORTED || answer == ENGINE_REPORTED_IN_STEP) {
    report_within_epoch(answer == ENGINE_REPORTED_IN_STEP);
    return;
  }
  mid_step_ = answer == ENGINE_WORKING;
  if (answer == ENGINE_STEPPED) {
    ++state_.step;
    ++state_.batch;
    state_.weights_epoch = state_.epoch;
    checkpointer_.weights_changed();
    metrics_are_stale_ = true;
  }
  tick();
  if (answer == ENGINE_WORKING || answer == ENGINE_IDLE) return;
  if (answer == ENGINE_FINISHED) {
    add_stop({Outcome::finish, state_.batch > 0, "finished", ""});
    if (state_.batch == 0) return;
  }
  if (answer == ENGINE_STEPPED) {
    // An average that soon forgets the first steps, which are slow.
    const double weight = steps_this_attempt_ < measured_steps ? 1 : 0.1;
    step_time_ += weight * (state_.seconds - step_began_ - step_time_);
    channel_.set_step_time(step_time_);
    if (++steps_this_attempt_ == measured_steps) measure();
    chain_.call(&engine_callback::on_batch_end);
    tick();
    watchdog_.on_step(last_tick_, state_.seconds - step_began_);
    const bool epoch_is_full = plan_.steps_per_epoch > 0 && state_.batch >= plan_.steps_per_epoch;
    if (!epoch_is_full && (max_steps_ == 0 || state_.step < max_steps_)) return;
  }
  end_training();
}

void Fit::end_training() {
  read_training_metrics();
  state_.stage = Stage::validating;
  state_.weights_epoch = state_.epoch + 1;
  if (plan_.validation_steps == 0 && !failure_) end_epoch();
}

void Fit::validation_step() {
  engine_run& run = host_.run();
  if (plan_.validation_steps != 0) {
    if (!std::exchange(validation_begun_, true)) {
      model_.begin(ENGINE_PHASE_VALIDATE);
      chain_.call(&engine_callback::on_validation_begin);
    }
    const uint32_t answer = model_.step(ENGINE_PHASE_VALIDATE);
    tick();
    if (answer == ENGINE_WORKING || answer == ENGINE_IDLE) return;
    if (answer == ENGINE_STEPPED && ++run.validation_batch != plan_.validation_steps) return;
    validation_begun_ = false;
    model_.read_metrics(ENGINE_PHASE_VALIDATE, state_.metrics);
    chain_.call(&engine_callback::on_validation_end);
  }
  end_epoch();
}

void Fit::end_epoch() {
  record_report(state_.epoch + 1, state_.step);
  count_epoch();
  send_report(is_exhausted() || (due_stop() != nullptr && due_stop()->outcome != Outcome::suspend));
}

void Fit::count_epoch() {
  state_.epoch = state_.history.back().epoch;
  state_.step = state_.history.back().step;
  state_.batch = 0;
  state_.stage = Stage::between_epochs;
  mid_step_ = at_report_ = false;
  tick();
}

void Fit::check_surroundings() {
  next_look_around_ = state_.seconds + look_around_period;
  require_folder(job_);
  if (const std::string problem = run_log::take_problem(); !problem.empty())
    host_.record_event("warning", fmt("Output is being lost, since {} cannot be written: {}.", job_.log, problem));
}

void Fit::tick() {
  const auto now = Clock::now();
  state_.seconds += now - std::exchange(last_tick_, now);
  engine_run& run = host_.run();
  run.epoch = state_.epoch;
  run.step = state_.step;
  run.batch = state_.batch;
  run.seconds = state_.seconds.count();
}

void Fit::measure() {
  measured_ = true;
  model_.rehearse();
  memory_.measure();
  if (job_.is_probe) add_stop({Outcome::finish, false, "finished", ""});
}

void Fit::checkpoint(size_t keep) {
  tick();
  const Seconds began = state_.seconds;
  if (may_save()) {
    state_.finishing = stops_;
    std::erase_if(state_.finishing, [](const StopRequest& request) { return request.outcome != Outcome::finish; });
    checkpointer_.checkpoint(keep);
  }
  tick();
  const Seconds period(quantity_of(member(settings_, "checkpoint_every")));
  next_checkpoint_ = state_.seconds + std::max(period, checkpoint_stretch * (state_.seconds - began));
}

void Fit::save_ending() {
  const Outcome outcome = due_stop()->outcome;
  if (outcome == Outcome::fail) return;
  // A run too short to be measured on the way is measured now, since longer ones like it will go by the figure.
  if (outcome == Outcome::finish && !measured_ && !job_.was_measured && steps_this_attempt_ == state_.step) {
    if (state_.step > 0) model_.rehearse();
    memory_.measure();
  }
  checkpoint(outcome == Outcome::suspend && is_pause_ ? 2 : 1);
}

void Fit::send_progress() {
  next_progress_ = state_.seconds + progress_period;
  wire::Progress progress{state_.step, state_.batch,  plan_.steps_per_epoch, state_.stage == Stage::validating,
                          step_time_,  state_.seconds};
  progress.metrics = mid_step_ ? state_.metrics : metrics();
  progress.epochs = host_.run().epochs;
  progress.saves = model_.saves();
  progress.warning = watchdog_.warning();
  const double planned = static_cast<double>(progress.epochs) * static_cast<double>(plan_.steps_per_epoch);
  const auto most = static_cast<double>(max_steps_);
  watchdog_.expect_steps(most > 0 && (planned == 0 || most < planned) ? most : planned);
  memory_.fill_in(progress);
  channel_.send(progress);
}

}  // namespace engine
