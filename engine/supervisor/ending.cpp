#include "supervisor/ending.hpp"

#include "text/format.hpp"

namespace engine {
namespace {

Ending as_dismissed(const Dismissal& dismissal, const std::string& remark) {
  const std::string message(trim(dismissal.message + " " + remark));
  switch (dismissal.kind) {
    case Dismissal::Kind::preempt: return {Transition::requeue, dismissal.reason, message};
    case Dismissal::Kind::evict: return {.ran_out = true};
    case Dismissal::Kind::pause: return {Transition::pause, dismissal.reason, message};
    case Dismissal::Kind::stop: break;
  }
  return {Transition::stop, dismissal.reason, message};
}

}  // namespace

Ending judge(const Evidence& evidence) {
  const auto& dismissal = evidence.dismissal;
  const bool by_hand = dismissal && dismissal->kind >= Dismissal::Kind::pause;
  const auto crash = [&](const std::string& reason, const std::string& message) -> Ending {
    if (evidence.retries_left > 0 && !by_hand)
      return {.transition = Transition::requeue, .reason = "retrying", .message = message, .uses_a_retry = true};
    return {Transition::fail, reason, message};
  };

  if (!evidence.last_word) {
    if (dismissal && !evidence.killed_because.empty()) return as_dismissed(*dismissal, evidence.killed_because);
    return crash("crashed", "The worker " + evidence.death);
  }
  const wire::Ended& ended = *evidence.last_word;
  if (ended.outcome == wire::Outcome::finish)
    return {ended.reason == "pruned" ? Transition::prune : Transition::complete, ended.reason, ended.message};
  if (ended.outcome == wire::Outcome::suspend) {
    // A callback's own request stands, unless a person asked for something too.
    if (dismissal && (by_hand || ended.reason == dismissal->reason)) return as_dismissed(*dismissal, "");
    return {ended.reason == "interrupted" ? Transition::pause : Transition::stop, ended.reason, ended.message};
  }
  if (ended.shortage) {
    if (by_hand)
      return as_dismissed(*dismissal, "It ran out of memory first, and will resume from its last checkpoint.");
    return {.message = ended.message, .ran_out = true};
  }
  const std::string message = ended.key_path.empty() ? ended.message : fmt("{}: {}", ended.key_path, ended.message);
  return ended.reason == "error" ? crash(ended.reason, message) : Ending{Transition::fail, ended.reason, message};
}

}  // namespace engine
