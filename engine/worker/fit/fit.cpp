#include "worker/fit/fit.hpp"

#include <engine_sdk/metric_name.hpp>

#include "os/files.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"
#include "worker/abi/state_io.hpp"
#include "worker/inputs/initial_weights.hpp"
#include "worker/inputs/inputs.hpp"
#include "worker/run_log.hpp"

namespace engine {
namespace {

using wire::Outcome;

constexpr Seconds progress_period{0.1};
constexpr Seconds file_check_period{1};
// A checkpoint is followed by at least this many times its own cost in training.
constexpr double checkpoint_stretch = 50;

}  // namespace

Fit::Fit(const wire::Job& job, SupervisorChannel& channel, Host& host, Model& model, Chain& chain)
    : job_(job), channel_(channel), host_(host), model_(model), chain_(chain) {
  if (const auto* limit = setting("max_steps").if_int64()) max_steps_ = *limit;
  host_.attach(this);
}

wire::Ended Fit::run() {
  try {
    start();
    loop();
    check_files();
    save_ending();
  } catch (...) {
    stops_.add_current_exception();
  }
  const StopRequest ending = *due_stop();
  wire::Ended ended{ending.outcome, ending.reason, ending.message};
  try {
    if (state_.has_begun()) chain_.end(to_abi(ending));
    fail_if_diverged(ending);
    if (!stops_.failure() && guard_.has_weights() && !job_.is_probe) {
      checkpointer_.save_weights(fs::path(job_.run_dir) / folder::weights);
      ended.weights_epoch = state_.weights_epoch;
    }
    if (state_.has_begun() && ending.outcome != Outcome::fail) send_progress();
  } catch (...) {
    stops_.add_current_exception();
  }
  try {
    model_.end(to_abi(stops_.failure() ? *due_stop() : ending));
    if (const fs::path weights = fs::path(job_.run_dir) / folder::weights;
        ending.outcome == Outcome::finish && !stops_.failure() && fs::exists(weights))
      chain_.announce_weights(weights);
  } catch (...) {
    stops_.add_current_exception();
  }
  ended = stops_.failure().value_or(ended);
  add_results(ended);
  return ended;
}

void Fit::add_results(wire::Ended& ended) {
  steps_.flush();
  ended.program = host_.program();
  if (state_.fit.has_left_weights) ended.weights_epoch = state_.weights_epoch;
  ended.summary = reports_.summarize();
  ended.score = reports_.score();
  // With a score from after the training, no report has had the best weights.
  const fs::path best = fs::path(job_.run_dir) / folder::best;
  if (ended.score.best && ended.weights_epoch && host_.runs_a_program() && !fs::exists(best))
    link_atomically(fs::path(job_.run_dir) / folder::weights, best);
}

void Fit::start() {
  hyperparameters_.initialize(job_);
  const auto saved = model_.loads() ? checkpointer_.open_checkpoint() : nullptr;
  hyperparameters_.update_plan();
  const bool is_extended = std::exchange(state_.extensions, job_.extensions) != job_.extensions;
  if (is_extended) state_.finishing.clear();
  stops_.restore();
  clock_.tick();

  plan_ = model_.create();
  if (const auto* steps = setting("steps_per_epoch").if_int64()) plan_.steps_per_epoch = *steps;
  if (state_.fit.number == 0) host_.run().steps_per_epoch = plan_.steps_per_epoch;
  if (const fs::path first = initial_weights(host_.experiment()); !saved && !first.empty())
    load_initial_weights(first, host_, model_);
  chain_.create();
  if (saved) {
    restore_fit(is_extended);
    checkpointer_.load(*saved);
    checkpointer_.link_best();
    reports_.restore();
    hyperparameters_.apply_restored();
    host_.record_event("resumed", fmt("From the checkpoint at step {}, with {} finished.", state_.step,
                                      count_of(static_cast<size_t>(state_.epoch), "epoch")));
  }
  channel_.send(wire::Started{state_.history, reports_.score(), state_.epoch, state_.logged});
  clock_.tick();
  next_checkpoint_ = state_.seconds + checkpoint_period();
  state_.phase = StepPhase::between_steps;
  chain_.call(&engine_callback::on_train_begin);
}

void Fit::loop() {
  for (;;) {
    commands_.poll();
    if (state_.stage == Stage::between_epochs && is_exhausted()) stops_.add({Outcome::finish, true, "finished", ""});
    if (const StopRequest* due = due_stop()) {
      // As with fit.max_steps, an epoch that is cut short at a report counts.
      if (state_.phase == StepPhase::at_report && due->outcome != Outcome::suspend) {
        count_epoch();
        reports_.send(true);
      }
      if (!cut_fit_short(*due)) return;
    }
    const bool is_steady =
        !state_.is_mid_step() && state_.stage != Stage::validating && state_.fit.stage < FitState::Stage::ending;
    if (is_steady && state_.seconds >= next_checkpoint_) {
      checkpoint(2);
      if (due_stop() != nullptr || channel_.has_updates()) continue;
    }
    if (state_.seconds >= next_progress_ || has_become_resumable()) send_progress();
    if (state_.seconds >= next_file_check_) check_files();
    switch (state_.stage) {
      case Stage::between_epochs: begin_epoch(); break;
      case Stage::training: train_step(); break;
      case Stage::validating: validation_step(); break;
    }
  }
}

bool Fit::is_exhausted() const {
  const FitState& fit = state_.fit;
  return fit.stage < FitState::Stage::ending && (state_.epoch - fit.earlier_epochs >= hyperparameters_.most_epochs() ||
                                                 (max_steps_ > 0 && state_.step - fit.earlier_steps >= max_steps_));
}

const StopRequest* Fit::due_stop() const {
  if (stops_.empty()) return nullptr;
  const bool at_report = state_.phase == StepPhase::at_report;
  const bool epoch_is_over =
      (at_report && reports_.last_has_monitor()) ||
      (state_.stage == Stage::between_epochs && (state_.epoch > state_.fit.earlier_epochs || is_exhausted()));
  // Within a step there is nothing to resume from, and but for a report no weights to keep.
  const Outcome least_in_step = at_report ? Outcome::finish : Outcome::fail;
  const StopRequest* due =
      stops_.due(epoch_is_over, state_.is_mid_step() && model_.saves() ? least_in_step : Outcome::suspend);
  if (due == nullptr || has_left_fits_ || !waits_for_fit(*due)) return due;
  // A request that waits for the next fit must not keep a pause waiting too.
  return state_.fit.stage == FitState::Stage::ended ? stops_.first(Outcome::suspend) : nullptr;
}

void Fit::begin_epoch() {
  state_.stage = Stage::training;
  state_.batch = 0;
  state_.metrics.clear();
  clock_.tick();
  state_.epoch_began = state_.seconds;
  host_.run().validation_batch = 0;
  model_.begin(ENGINE_PHASE_TRAIN);
  if (state_.fit.stage < FitState::Stage::ending) chain_.call(&engine_callback::on_epoch_begin);
}

void Fit::train_step() {
  if (!state_.is_mid_step()) {
    step_began_ = state_.seconds;
    if (state_.fit.stage < FitState::Stage::ending) chain_.call(&engine_callback::on_batch_begin);
  }
  state_.phase = StepPhase::in_step;
  const uint32_t answer = model_.step(ENGINE_PHASE_TRAIN);
  if (answer == ENGINE_REPORTED || answer == ENGINE_REPORTED_IN_STEP) {
    report_within_epoch(answer == ENGINE_REPORTED_IN_STEP);
    return;
  }
  if (answer != ENGINE_WORKING) state_.phase = StepPhase::between_steps;
  clock_.tick();
  switch (answer) {
    case ENGINE_STEPPED: finish_step(); break;
    case ENGINE_EPOCH_DONE: end_training(); break;
    case ENGINE_FIT_BEGAN: begin_fit(); break;
    case ENGINE_FIT_ENDED: end_fit(); break;
    case ENGINE_FINISHED:
      if (state_.fit.stage != FitState::Stage::none) {
        leave_last_fit();
      } else {
        stops_.add({Outcome::finish, state_.batch > 0, "finished", ""});
      }
      if (state_.batch > 0) end_training();
      break;
    default: break;
  }
}

void Fit::finish_step() {
  ++state_.step;
  ++state_.batch;
  state_.weights_epoch = state_.epoch;
  checkpointer_.weights_changed();
  reports_.mark_stale();
  clock_.tick();
  timer_.add(state_.seconds - step_began_);
  // A plugin rehearses its validation. An unedited script cannot, so its first is waited for.
  const bool awaits_validation = program_.attachment && !program_.attachment->what.empty() && !has_validated_;
  if (!is_measured_ && timer_.steps() >= StepTimer::warmup_steps && !awaits_validation) measure();
  chain_.call(&engine_callback::on_batch_end);
  const auto now = clock_.tick();
  watchdog_.on_step(now, state_.seconds - step_began_);
  const bool epoch_is_full = plan_.steps_per_epoch > 0 && state_.batch >= plan_.steps_per_epoch;
  if (epoch_is_full || (max_steps_ > 0 && state_.step - state_.fit.earlier_steps >= max_steps_)) {
    end_training();
  } else if (!host_.runs_a_program() && steps_.is_due()) {
    steps_.add({state_.step, metrics()});
  }
}

void Fit::end_training() {
  reports_.read_training_metrics();
  state_.stage = Stage::validating;
  state_.weights_epoch = state_.epoch + 1;
  if (plan_.validation_steps == 0 && !stops_.failure()) end_epoch();
}

void Fit::validation_step() {
  engine_run& run = host_.run();
  if (plan_.validation_steps != 0) {
    if (!std::exchange(validation_begun_, true)) {
      model_.begin(ENGINE_PHASE_VALIDATE);
      chain_.call(&engine_callback::on_validation_begin);
    }
    const uint32_t answer = model_.step(ENGINE_PHASE_VALIDATE);
    clock_.tick();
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
  has_validated_ = has_validated_ || timer_.steps() > 0;
  reports_.send(is_exhausted() || (state_.epoch >= host_.run().epochs && !is_fit_per_epoch()) || is_ending());
}

void Fit::count_epoch() {
  state_.epoch = state_.history.back().epoch;
  state_.step = state_.history.back().step;
  state_.batch = 0;
  state_.stage = Stage::between_epochs;
  state_.phase = StepPhase::between_steps;
  clock_.tick();
}

void Fit::report_within_epoch(bool is_in_step) {
  // What comes after an epoch's last step and before the next one's first, such as a closing test score, is that
  // epoch's.
  const bool is_late = !is_in_step && state_.batch == 0 && state_.epoch > 0;
  const int64_t epoch = state_.epoch + (is_late ? 0 : 1);
  const bool has_monitor_already =
      !state_.history.empty() && state_.history.back().epoch == epoch && reports_.last_has_monitor();
  state_.phase = StepPhase::at_report;
  state_.weights_epoch = epoch;
  checkpointer_.weights_changed();
  reports_.read_training_metrics();
  record_report(epoch, state_.step + (is_in_step ? 1 : 0));
  state_.metrics.clear();
  model_.begin(ENGINE_PHASE_TRAIN);
  const int64_t steps = host_.run().steps_per_epoch;
  const bool may_end_epoch = state_.fit.stage != FitState::Stage::none
                                 ? steps > 0 && state_.batch + 1 >= steps
                                 : !has_monitor_already && (!is_in_step || state_.batch == 0);
  const auto is_validation = [](const auto& metric) { return engine_sdk::is_validation_metric(metric.key()); };
  has_validated_ =
      has_validated_ || (timer_.steps() > 0 && std::ranges::any_of(state_.history.back().metrics, is_validation));
  const bool may_end_fit = (epoch >= host_.run().epochs && may_end_epoch && !is_fit_per_epoch()) ||
                           state_.fit.stage == FitState::Stage::ending;
  reports_.send(may_end_fit || is_ending());
}

void Fit::record_report(int64_t epoch, int64_t step) {
  reports_.record(epoch, step, [&] {
    if (!guard_.may_save()) return false;
    checkpointer_.keep_as_best();
    return true;
  });
  // A verdict turns on its length, its time and whether it can resume, and must not on when those were last told.
  if (job_.is_judged || has_become_resumable()) send_progress();
}

void Fit::fail_if_diverged(const StopRequest& ending) {
  const std::string& metric = reports_.score().diverged;
  const bool completes = ending.outcome == Outcome::finish && ending.reason != "pruned";
  if (!completes || metric.empty() || checkpointer_.has_restored() || !chain_.guards_against_nan()) return;
  stops_.add({Outcome::fail, false, "nan",
              fmt("It has diverged: the last {} is not finite. A lower learning rate often helps.", metric)});
}

void Fit::check_files() {
  next_file_check_ = state_.seconds + file_check_period;
  require_folder(job_);
  if (const std::string problem = run_log::take_problem(); !problem.empty())
    host_.record_event("warning", fmt("Output is being lost, since {} cannot be written: {}.", job_.log, problem));
}

void Fit::measure() {
  is_measured_ = true;
  model_.rehearse();
  memory_.measure();
  if (job_.is_probe) stops_.add({Outcome::finish, false, "finished", ""});
}

Seconds Fit::checkpoint_period() const {
  // Its reports must not fall behind the program's own checkpoint, and cost little to keep.
  return Seconds(guard_.keeps_only_reports() ? 0 : quantity_of(setting("checkpoint_every")));
}

void Fit::checkpoint(size_t keep) {
  clock_.tick();
  const Seconds began = state_.seconds;
  if (guard_.may_checkpoint()) {
    steps_.flush();
    state_.finishing = stops_.finishing();
    checkpointer_.checkpoint(keep);
  }
  clock_.tick();
  next_checkpoint_ = state_.seconds + std::max(checkpoint_period(), checkpoint_stretch * (state_.seconds - began));
}

void Fit::save_ending() {
  const Outcome outcome = due_stop()->outcome;
  if (outcome == Outcome::fail) return;
  // A run too short to be measured on the way is measured now, since longer ones like it will go by the figure.
  if (outcome == Outcome::finish && !is_measured_ && !job_.was_measured && timer_.steps() == state_.step) {
    if (state_.step > 0) model_.rehearse();
    memory_.measure();
  }
  checkpoint(outcome == Outcome::suspend && commands_.is_pause() ? 2 : 1);
}

bool Fit::is_resumable() const {
  return program_.attachment ? program_.attachment->resumes : model_.saves() || host_.program().resumes_itself;
}

void Fit::send_progress() {
  next_progress_ = state_.seconds + progress_period;
  steps_.flush();
  wire::Progress progress{
      state_.step,      state_.batch,  host_.run().steps_per_epoch, state_.stage == Stage::validating,
      timer_.average(), state_.seconds};
  progress.metrics = state_.is_mid_step() && !host_.runs_a_program() ? state_.metrics : metrics();
  progress.epochs = host_.run().epochs;
  progress.saves = was_resumable_ = is_resumable();
  progress.warning = watchdog_.warning();
  const double planned = static_cast<double>(progress.epochs) * static_cast<double>(plan_.steps_per_epoch);
  const auto most = static_cast<double>(max_steps_);
  watchdog_.expect_steps(most > 0 && (planned == 0 || most < planned) ? most : planned);
  memory_.fill_in(progress);
  channel_.send(progress);
}

engine_status Fit::snapshot_weights(const std::string& tag) {
  if (!guard_.may_save()) return ENGINE_UNSUPPORTED;
  checkpointer_.snapshot(fmt("callbacks/{}/{}", chain_.current(), tag));
  return ENGINE_OK;
}

engine_status Fit::restore_weights(const std::string& tag) {
  if (!guard_.has_steady_weights()) return ENGINE_UNSUPPORTED;
  return checkpointer_.restore(fmt("callbacks/{}/{}", chain_.current(), tag)) ? ENGINE_OK : ENGINE_NOT_FOUND;
}

engine_status Fit::save_weights(const std::string& path) {
  if (!guard_.may_save()) return ENGINE_UNSUPPORTED;
  checkpointer_.save_weights(fs::path(job_.run_dir) / path);
  return ENGINE_OK;
}

engine_status Fit::set_weights(const engine_reader& weights) {
  if (!guard_.has_steady_weights()) return ENGINE_UNSUPPORTED;
  for (const engine_array* const* array = weights.arrays; *array != nullptr; ++array)
    check_array((*array)->name != nullptr ? (*array)->name : "", **array);
  model_.load_weights(weights);
  checkpointer_.weights_changed();
  return ENGINE_OK;
}

engine_status Fit::visit_weights(const engine_writer& visitor) {
  if (!guard_.has_steady_weights()) return ENGINE_UNSUPPORTED;
  engine_status status = ENGINE_OK;
  ArrayVisitor checked(host_, [&](const engine_array& array) {
    if (status == ENGINE_OK) status = visitor.write(visitor.context, &array);
  });
  model_.visit_weights(checked);
  return status;
}

}  // namespace engine
