#pragma once

#include "invocation.hpp"

// What the engine is told of the program, so that it can refuse a sweep whose values would not reach it.
namespace command {

/// In check. `watched` is the names of its metric_patterns.
void describe_program(engine_sdk::Host host, const Invocation& invocation, const std::vector<std::string>& watched);

/// Once it has run, and so has shown what it reads through engine_sdk.
void describe_keys_used(engine_sdk::Host host, const Invocation& invocation, bool had_client);

/// Whether the experiment has a learning rate that nothing passes to the script, so that it is for its framework to
/// take.
bool owes_rate(engine_sdk::Host host, const Invocation& invocation);

}  // namespace command
