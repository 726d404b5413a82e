#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace engine {

/// For the end of an error about `given`: " Did you mean 'x'?" if one choice is near, and the choices.
std::string suggest(std::string_view given, const std::vector<std::string>& choices);

}  // namespace engine
