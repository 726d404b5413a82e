#pragma once

#include "text/format.hpp"
#include "worker/fit/hyperparameters.hpp"
#include "worker/fit/run_clock.hpp"
#include "worker/fit/step_log.hpp"
#include "worker/fit/stop_requests.hpp"
#include "worker/monitoring/memory_account.hpp"

namespace engine {

/// Takes in what a model tells of the program that it stands in for, while that runs.
class ProgramLink final : private ProgramServices {
 public:
  ProgramLink(const wire::Job& job, Host& host, StepLog& steps, Hyperparameters& hyperparameters, StopRequests& stops,
              MemoryAccount& memory, RunClock& clock, LoopState& state)
      : job_(job),
        host_(host),
        steps_(steps),
        hyperparameters_(hyperparameters),
        stops_(stops),
        memory_(memory),
        clock_(clock),
        state_(state) {
    host_.program_services = this;
  }
  ProgramLink(const ProgramLink&) = delete;
  ProgramLink& operator=(const ProgramLink&) = delete;
  ~ProgramLink() override { host_.program_services = nullptr; }

  std::optional<Attachment> attachment;
  std::optional<FitState> next_fit;

 private:
  void attached(const Attachment& told) override {
    attachment = told;
    host_.channel().send(wire::Learnt{.attached = told});
  }

  void settings(json::object values) override { host_.channel().send(wire::Learnt{.settings = std::move(values)}); }

  void did_not_arrive(const std::string& key, const std::string& message) override {
    const auto covers_it = [&](const std::string& swept) { return (key + ".").starts_with(swept + "."); };
    const std::string sentence = fmt("{} did not reach the script: {}", key, message);
    if (std::ranges::any_of(job_.swept_keys, covers_it)) {
      stops_.add({wire::Outcome::fail, false, AnyReason(Reason::unused_parameter).word(), sentence});
    } else {
      host_.record_event("warning", sentence);
    }
  }

  void observe(const std::string& key, double value) override { hyperparameters_.observe(key, value); }

  void log(int64_t step, json::object metrics) override {
    steps_.add_logged({step < 0 ? state_.step : step, std::move(metrics)});
  }

  void summarize(std::string_view name, double value, bool overrides) override {
    put_metric(overrides ? state_.summary : state_.after_fit, name, value);
  }

  void plan_fit(int64_t epochs, int64_t steps_per_epoch) override {
    next_fit = FitState{.epochs = epochs, .steps_per_epoch = steps_per_epoch};
  }

  bool fit_is_over() const override { return state_.fit.stage >= FitState::Stage::ending; }

  void leave_fits() override {
    FitState& fit = state_.fit;
    if (fit.stage == FitState::Stage::ending && fit.cut_short_by) stops_.add(*fit.cut_short_by);
    // A loop that follows is scored by itself, as another fit would be.
    if (fit.stage == FitState::Stage::ended)
      fit = {.number = fit.number + 1, .earlier_epochs = state_.epoch, .earlier_steps = state_.step};
    fit.stage = FitState::Stage::none;
    hyperparameters_.update_plan();
  }

  void share_card(engine_program_card& card) override {
    memory_.share_card(card);
    if (card.has_asked != 0 && card.may_use == 0 && !has_had_card_) clock_.skip();
    has_had_card_ = has_had_card_ || (card.has_asked != 0 && card.may_use != 0);
  }

  const wire::Job& job_;
  Host& host_;
  StepLog& steps_;
  Hyperparameters& hyperparameters_;
  StopRequests& stops_;
  MemoryAccount& memory_;
  RunClock& clock_;
  LoopState& state_;
  bool has_had_card_ = false;
};

}  // namespace engine
