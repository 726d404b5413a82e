#pragma once

#include "store/sqlite.hpp"

// The schema's steps that rewrite records.
namespace engine {

/// To version 3, in which a metric's name is read word by word. Each stored run and sweep is given, in so many words,
/// the monitor and the direction that it had.
void pin_monitors(Sqlite& sqlite);

}  // namespace engine
