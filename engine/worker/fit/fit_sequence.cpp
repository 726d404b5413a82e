// The part of the fit loop for a script that may train several times, as for fine-tuning or for each fold.
#include "run/folder.hpp"
#include "text/format.hpp"
#include "worker/fit/fit.hpp"

namespace engine {
namespace {

using wire::Outcome;

// A script that calls fit() for each batch would fill its events with them.
constexpr int64_t most_fits_noted = 25;

/// As opposed to a limit on the whole run, after which no other fit begins.
bool is_about_one_fit(const StopRequest& request) {
  return request.reason == "finished" || request.reason == "early_stopping";
}

StopRequest ending_of(const FitState& fit) {
  StopRequest ending = fit.cut_short_by.value_or(StopRequest{Outcome::finish, false, "finished", ""});
  ending.at_epoch_end = false;
  return ending;
}

}  // namespace

void Fit::restore_fit(bool is_extended) {
  FitState& fit = state_.fit;
  if (fit.stage != FitState::Stage::ended) return;
  if (is_extended && fit.cut_short_by) {
    fit.stage = FitState::Stage::training;
    fit.cut_short_by.reset();
  } else {
    chain_.mark_monitors_ended();
  }
}

bool Fit::waits_for_fit(const StopRequest& request) const {
  if (state_.fit.stage == FitState::Stage::ending) return request.outcome != Outcome::fail;
  return state_.fit.stage == FitState::Stage::ended && request.outcome == Outcome::finish && request.reason != "pruned";
}

bool Fit::cut_fit_short(StopRequest request) {
  FitState& fit = state_.fit;
  if (fit.stage != FitState::Stage::training || request.outcome != Outcome::finish || request.reason == "pruned" ||
      job_.is_probe || has_left_fits_)
    return false;
  fit.stage = FitState::Stage::ending;
  fit.cut_short_by = std::move(request);
  stops_.forget_finishing();
  return true;
}

void Fit::begin_fit() {
  FitState& fit = state_.fit;
  if (!is_about_one_fit(ending_of(fit))) {
    leave_last_fit();
    return;
  }
  int64_t number = std::max<int64_t>(fit.number, 1) + 1;
  // Without a plan, it is a plain loop's next model, which only has a score of its own.
  if (const auto planned = std::exchange(program_.next_fit, {})) {
    // A loop that came before it, such as a warm-up, is an epoch of its own.
    if (state_.batch > 0 || (!state_.history.empty() && state_.history.back().epoch > state_.epoch)) end_training();
    if (fit.stage == FitState::Stage::none) number = 1;
    fit = *planned;
    std::tie(fit.stage, fit.earlier_epochs, fit.earlier_steps) =
        std::tuple(FitState::Stage::training, state_.epoch, state_.step);
    state_.stage = Stage::between_epochs;
  }
  fit.number = number;
  hyperparameters_.update_plan();
  state_.after_fit.clear();
  checkpointer_.forget_snapshots_of(chain_.renew_monitors());
  if (number > 1 && number <= most_fits_noted)
    host_.record_event("fit",
                       fmt("Fit {} begins, after {}.", number, count_of(static_cast<size_t>(state_.epoch), "epoch")));
}

void Fit::end_fit() {
  FitState& fit = state_.fit;
  if (!is_measured_) measure();
  // It may have changed them as it ended, to its own best.
  checkpointer_.weights_changed();
  chain_.end_monitors(to_abi(ending_of(fit)));
  fit.has_left_weights = guard_.may_save();
  if (fit.has_left_weights) {
    checkpointer_.save_weights(fs::path(job_.run_dir) / folder::weights);
  } else if (!stops_.failure()) {
    // An earlier fit's would pass for this one's.
    for (const char* file : {folder::weights, folder::best}) fs::remove(fs::path(job_.run_dir) / file);
  }
  model_.step(ENGINE_PHASE_TRAIN);
  // An epoch that was cut short after a report counts, as at the end of a run.
  if (!state_.history.empty()) state_.epoch = std::max(state_.epoch, state_.history.back().epoch);
  fit.stage = FitState::Stage::ended;
  state_.stage = Stage::between_epochs;
  state_.batch = 0;
  checkpoint(1);
}

void Fit::leave_last_fit() {
  stops_.forget_finishing();
  stops_.add(ending_of(state_.fit));
  has_left_fits_ = true;
}

}  // namespace engine
