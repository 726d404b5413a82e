#include <cmath>

#include "text/format.hpp"
#include "worker/abi/state_io.hpp"
#include "worker/fit/fit.hpp"

namespace engine {

using wire::Outcome;

engine_stop to_abi(const StopRequest& request) {
  return {sizeof(engine_stop), request.reason.c_str(), request.message.c_str(),
          request.at_epoch_end ? uint32_t{ENGINE_AT_EPOCH_END} : uint32_t{ENGINE_AT_BATCH},
          static_cast<uint32_t>(request.outcome)};
}

void Fit::handle_commands() {
  for (auto change = changes_to_replay_.begin(); change != changes_to_replay_.end();) {
    if (change->at && *change->at > state_.position()) {
      ++change;
      continue;
    }
    const wire::Command command{0, "set", {{"key", change->key}, {"value", change->value}}, change->serial};
    const bool superseded = state_.last_change[change->key] >= change->serial;
    change = changes_to_replay_.erase(change);
    if (!superseded) obey(command);
  }
  if (!channel_.has_updates()) return;
  const auto commands = channel_.take_commands();
  memory_.apply_limit();
  for (const wire::Command& command : commands) obey(command);
}

void Fit::obey(const wire::Command& command) {
  if (command.name == "pause" || command.name == "stop") {
    is_pause_ = command.name == "pause";
    Host::log(fmt("Asked to {}.", command.name));
  }
  const std::string error = chain_.deliver(command.name, command.arguments);
  if (command.change != 0 && error.empty())
    state_.last_change[text_of(member(command.arguments, "key"))] = command.change;
  if (command.ticket != 0 || command.change != 0)
    channel_.send(wire::CommandDone{command.ticket, command.change, state_.position(), error});
}

void Fit::request_stop(const engine_stop& request) {
  const Outcome outcome = request.outcome <= ENGINE_FAIL ? static_cast<Outcome>(request.outcome) : Outcome::fail;
  const std::string reason = request.reason != nullptr && *request.reason != 0 ? request.reason : "callback";
  const std::string message = request.message != nullptr ? request.message : "";
  add_stop({outcome, request.moment == ENGINE_AT_EPOCH_END && outcome != Outcome::fail, reason.substr(0, longest_word),
            message.substr(0, longest_message)});
}

void Fit::add_stop(const StopRequest& request) {
  const auto same = [&](const StopRequest& other) {
    return other.outcome == request.outcome && other.at_epoch_end == request.at_epoch_end;
  };
  if (std::ranges::any_of(stops_, same)) return;
  stops_.push_back(request);
  if (request.outcome == Outcome::fail && !failure_)
    failure_ = wire::Ended{request.outcome, request.reason, request.message};
  try {
    if (began_) chain_.announce_stop(to_abi(request));
  } catch (...) {
    fail_with_exception();
  }
}

void Fit::fail_with_exception() {
  wire::Ended ended = ending_for_exception();
  if (failure_) {
    Host::log("And then: " + ended.message);
    return;
  }
  if (ended.shortage) memory_.fill_in(*ended.shortage);
  failure_ = ended;
  add_stop({Outcome::fail, false, ended.reason, ended.message});
}

bool Fit::may_save() {
  if (!has_steady_weights() || failure_ || job_.is_probe) return false;
  require_folder(job_);
  if (!std::exchange(about_to_save_, true)) {
    chain_.call(&engine_callback::on_before_save);
    about_to_save_ = false;
  }
  return !failure_;
}

const json::object& Fit::metrics() {
  if (std::exchange(metrics_are_stale_, false)) model_.read_metrics(ENGINE_PHASE_TRAIN, state_.metrics);
  return state_.metrics;
}

void Fit::set_metric(std::string_view name, double value) {
  metrics();
  put_metric(state_.metrics, name, value);
}

engine_status Fit::set_hyperparameter(const std::string& key, double value) {
  const auto found = state_.hyperparameters.find(key);
  if (found == state_.hyperparameters.end()) return ENGINE_NOT_FOUND;
  if (!std::isfinite(value)) throw std::runtime_error(fmt("{} cannot be set to {}", key, value));
  if (key == "fit.epochs") {
    host_.run().epochs = static_cast<int64_t>(std::clamp(value, 1.0, 0x1p53));
  } else if (!model_.set_hyperparameter(key, value)) {
    return ENGINE_UNSUPPORTED;
  }
  found->second = value;
  return ENGINE_OK;
}

engine_status Fit::snapshot_weights(const std::string& tag) {
  if (!may_save()) return ENGINE_UNSUPPORTED;
  checkpointer_.snapshot(fmt("callbacks/{}/{}", chain_.current(), tag));
  return ENGINE_OK;
}

engine_status Fit::restore_weights(const std::string& tag) {
  if (!has_steady_weights()) return ENGINE_UNSUPPORTED;
  if (!checkpointer_.restore(fmt("callbacks/{}/{}", chain_.current(), tag))) return ENGINE_NOT_FOUND;
  has_restored_ = true;
  return ENGINE_OK;
}

engine_status Fit::save_weights(const std::string& path) {
  if (!may_save()) return ENGINE_UNSUPPORTED;
  checkpointer_.save_weights(fs::path(job_.run_dir) / path);
  return ENGINE_OK;
}

engine_status Fit::visit_weights(const engine_writer& visitor) {
  if (!has_steady_weights()) return ENGINE_UNSUPPORTED;
  engine_status status = ENGINE_OK;
  ArrayVisitor checked(host_, [&](const engine_array& array) {
    if (status == ENGINE_OK) status = visitor.write(visitor.context, &array);
  });
  model_.visit_weights(checked);
  return status;
}

}  // namespace engine
