#pragma once

#include "run/description.hpp"

namespace engine {

Key data_key();
Key init_key();

}  // namespace engine
