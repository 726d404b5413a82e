#pragma once

#include "text/json.hpp"

// The files of other runs that a script is given. They are no part of its code, and may be far too large to hash, so
// they count among its inputs by their sizes and times.
namespace engine {

inline constexpr std::string_view upstream_prefix = "upstream ";

/// Whether that word of a script's is a reference to such a file, or its path.
bool names_upstream(const std::string& word);

/// An experiment that is the same before and after its references have been resolved.
json::object without_upstream(json::object experiment);

/// `data_shapes`, with those that `tree` names among its files, as they are now.
json::value with_upstream(json::value data_shapes, json::object tree);

}  // namespace engine
