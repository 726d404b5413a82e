#pragma once

#include "loop/loop.hpp"

namespace engine {

struct Supervisor;

/// Takes up the store. Work that the last supervisor left unfinished becomes paused, with the reason "interrupted".
Task<> recover(Supervisor& supervisor);

}  // namespace engine
