#include "worker/fit/stop_requests.hpp"

namespace engine {

using wire::Outcome;

engine_stop to_abi(const StopRequest& request) {
  return {sizeof(engine_stop), request.reason.c_str(), request.message.c_str(),
          request.at_epoch_end ? uint32_t{ENGINE_AT_EPOCH_END} : uint32_t{ENGINE_AT_BATCH},
          static_cast<uint32_t>(request.outcome)};
}

void StopRequests::add_from_plugin(const engine_stop& request) {
  const Outcome outcome = request.outcome <= ENGINE_FAIL ? static_cast<Outcome>(request.outcome) : Outcome::fail;
  const std::string reason = request.reason != nullptr && *request.reason != 0 ? request.reason : "callback";
  const std::string message = request.message != nullptr ? request.message : "";
  add({outcome, request.moment == ENGINE_AT_EPOCH_END && outcome != Outcome::fail, reason.substr(0, longest_word),
       message.substr(0, longest_message)});
}

void StopRequests::add(const StopRequest& request) {
  const auto same = [&](const StopRequest& other) {
    return other.outcome == request.outcome && other.at_epoch_end == request.at_epoch_end;
  };
  if (std::ranges::any_of(requests_, same)) return;
  requests_.push_back(request);
  if (request.outcome == Outcome::fail && !failure_)
    failure_ = wire::Ended{request.outcome, request.reason, request.message};
  try {
    if (state_.has_begun()) chain_.announce_stop(to_abi(request));
  } catch (...) {
    add_current_exception();
  }
}

void StopRequests::add_current_exception() {
  wire::Ended ended = ending_for_exception();
  if (failure_) {
    Host::log("And then: " + ended.message);
    return;
  }
  if (ended.shortage) memory_.fill_in(*ended.shortage);
  failure_ = ended;
  add({Outcome::fail, false, ended.reason, ended.message});
}

const StopRequest* StopRequests::due(bool epoch_is_over, Outcome least) const {
  const StopRequest* found = nullptr;
  for (const StopRequest& request : requests_) {
    if ((request.at_epoch_end && !epoch_is_over) || request.outcome < least) continue;
    if (found == nullptr || request.outcome > found->outcome) found = &request;
  }
  return found;
}

const StopRequest* StopRequests::first(Outcome outcome) const {
  const auto found = std::ranges::find(requests_, outcome, &StopRequest::outcome);
  return found == requests_.end() ? nullptr : &*found;
}

std::vector<StopRequest> StopRequests::finishing() const {
  std::vector<StopRequest> kept = requests_;
  std::erase_if(kept, [](const StopRequest& request) { return request.outcome != Outcome::finish; });
  return kept;
}

}  // namespace engine
