#pragma once

#include "data/source.hpp"

namespace engine {

/// A source as a sweep first saw it, which is kept in the folder `pins`. Its files are opened only if a trial needs
/// something that has not been decoded yet, and it throws DataChanged if by then they are not the same.
std::unique_ptr<Source> open_pinned_source(const fs::path& pins, const std::string& path, const json::value& options,
                                           std::function<std::unique_ptr<Source>()> open);

}  // namespace engine
