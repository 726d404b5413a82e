#pragma once

#include "worker/abi/model.hpp"
#include "worker/fit/stop_requests.hpp"

namespace engine {

/// Says when the weights may be read or saved.
class SaveGuard {
 public:
  SaveGuard(const wire::Job& job, const Host& host, const Model& model, Chain& chain, const StopRequests& stops,
            const LoopState& state)
      : job_(job), host_(host), model_(model), chain_(chain), stops_(stops), state_(state) {}

  /// Between a script's fits, any that it offers are those of a fit that is not to be.
  bool has_weights() const { return model_.saves() && state_.fit.stage != FitState::Stage::ended; }
  bool has_steady_weights() const { return has_weights() && state_.has_begun() && state_.phase != StepPhase::in_step; }

  /// Calls on_before_save, from which a callback may fail the run, or save.
  bool may_save() {
    if (!has_steady_weights() || stops_.failure() || job_.is_probe) return false;
    require_folder(job_);
    if (!std::exchange(is_asking_, true)) {
      chain_.call(&engine_callback::on_before_save);
      is_asking_ = false;
    }
    return !stops_.failure();
  }

  /// The model's state is in a checkpoint of its program's own, or in what its last fit has left.
  bool keeps_only_reports() const {
    const bool is_after_fit = state_.fit.stage == FitState::Stage::ended && state_.fit.has_left_weights;
    return (host_.program().resumes_itself || is_after_fit) && !model_.saves();
  }
  bool may_checkpoint() { return keeps_only_reports() ? !stops_.failure() && !job_.is_probe : may_save(); }

 private:
  const wire::Job& job_;
  const Host& host_;
  const Model& model_;
  Chain& chain_;
  const StopRequests& stops_;
  const LoopState& state_;
  bool is_asking_ = false;
};

}  // namespace engine
