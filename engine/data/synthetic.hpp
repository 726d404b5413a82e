#pragma once

#include "data/source.hpp"

namespace engine {

/// Seeded random rows of the shapes in data.synthetic, for trying a model's speed and memory.
std::unique_ptr<Source> open_synthetic(const ReadOptions& reading);

}  // namespace engine
