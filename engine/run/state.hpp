#pragma once

#include <boost/describe/enum.hpp>
#include <optional>
#include <string>

#include "run/reason.hpp"

namespace engine {

enum class State { queued, running, paused, completed, stopped, pruned, failed };
BOOST_DESCRIBE_ENUM(State, queued, running, paused, completed, stopped, pruned, failed)

enum class Transition { start, requeue, pause, stop, complete, prune, fail, resume, extend };

/// Where `transition` leads from `state`, if it is allowed there.
std::optional<State> after(State state, Transition transition);

std::string label(State state);

/// The supervisor stays up for these, and `engine wait` waits.
inline bool is_active(State state) { return state == State::queued || state == State::running; }
inline bool has_ended(State state) { return !is_active(state) && state != State::paused; }

}  // namespace engine
