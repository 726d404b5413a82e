#pragma once

#include "worker/abi/model.hpp"

namespace engine {

/// Throws, as the fault of init.weights, if the file is missing or damaged.
std::unique_ptr<SafetensorsReader> open_weights(const fs::path& file);

/// Gives a model that has just been created the weights in `file`, but for those in init.skip. The file is mapped, so
/// only one tensor at a time need be in memory beside the model. Throws with a list of whatever does not match.
void load_initial_weights(const fs::path& file, Host& host, Model& model);

}  // namespace engine
