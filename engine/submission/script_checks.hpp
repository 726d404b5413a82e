#pragma once

#include "submission/checker.hpp"

// What can be told of a script before it runs. Each throws a UsageError.
namespace engine {

void require_patterns_for_monitors(const CheckedFile& file, const Document& document);

void require_swept_keys_to_reach(const SweepConfig& sweep, const ProgramDescription& program);

/// The one of a watched script's metrics that ranks a sweep that names none.
std::string monitor_among(const std::vector<std::string>& metrics, const Document& sweep);

}  // namespace engine
