#pragma once

#include <functional>
#include <string>

// Where in a model's own code something went wrong.
namespace engine_sdk::detail {

/// "net.cpp:42", from the backtrace of a c10::Error; or "". That takes line tables in the plugin, and addr2line.
std::string line_in(const std::string& backtrace);

/// From now on, a crash first prints what `describe` makes of its line. An empty one ends that.
void explain_crashes(std::function<std::string(const std::string& line)> describe);

}  // namespace engine_sdk::detail
