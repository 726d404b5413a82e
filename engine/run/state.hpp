#pragma once

#include <boost/describe/enum.hpp>
#include <optional>
#include <string>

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

/// A sweep's trial that fails for one of these is a point that cannot be run, not a fault.
inline bool is_infeasible(const std::string& reason) { return reason == "invalid" || reason == "out_of_memory"; }
/// Nor is divergence a fault: a range of learning rates that is wide enough has some.
inline bool is_the_points_fault(const std::string& reason) { return is_infeasible(reason) || reason == "nan"; }

}  // namespace engine
