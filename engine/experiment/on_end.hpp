#pragma once

#include "experiment/document.hpp"

namespace engine {

/// Makes absolute the program of `on_end`, and any script among its arguments, if they are beside the file that names
/// them.
void anchor_on_end(Document& document);

}  // namespace engine
