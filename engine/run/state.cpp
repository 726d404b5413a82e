#include "run/state.hpp"

#include <array>
#include <boost/describe/enum_to_string.hpp>

namespace engine {
namespace {

struct Rule {
  State from;
  Transition by;
  State to;
};

using enum State;
using enum Transition;

// clang-format off
constexpr std::array rules{
    Rule{queued,    start,    running},
    Rule{queued,    pause,    paused},
    Rule{queued,    stop,     stopped},
    Rule{queued,    fail,     failed},     // no device could ever hold it
    Rule{queued,    prune,    pruned},     // with another repeat of its point
    Rule{running,   requeue,  queued},     // pre-empted, crowded out, or retried
    Rule{running,   pause,    paused},
    Rule{running,   stop,     stopped},
    Rule{running,   complete, completed},
    Rule{running,   prune,    pruned},
    Rule{running,   fail,     failed},
    Rule{paused,    stop,     stopped},
    Rule{paused,    resume,   queued},
    Rule{stopped,   resume,   queued},
    Rule{failed,    resume,   queued},
    Rule{completed, extend,   queued},     // given more epochs
    Rule{pruned,    extend,   queued},
};
// clang-format on

}  // namespace

std::optional<State> after(State state, Transition transition) {
  for (const Rule& rule : rules) {
    if (rule.from == state && rule.by == transition) return rule.to;
  }
  return std::nullopt;
}

std::string label(State state) { return boost::describe::enum_to_string(state, ""); }

}  // namespace engine
