#pragma once

#include "worker/abi/model.hpp"

namespace engine {

/// Opens the data in the form that the job needs, and makes sure of the file in init.weights.
void open_inputs(const wire::Job& job, Host& host, const Model& model);

/// init.weights, or "".
fs::path initial_weights(const json::value& experiment);

}  // namespace engine
