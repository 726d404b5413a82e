#pragma once

#include <functional>

#include "home/home.hpp"

namespace engine {

/// Runs the supervisor of `home` until it is shut down or, unless `stays`, has nothing to do. `on_ready` is called
/// once it listens. Gives false at once if `home` has a supervisor already.
bool serve(const Home& home, bool stays, const std::function<void()>& on_ready);

}  // namespace engine
