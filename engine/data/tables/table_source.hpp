#pragma once

#include "data/source.hpp"

namespace engine {

std::unique_ptr<Source> open_table(const fs::path& path, const ReadOptions& reading);

}  // namespace engine
