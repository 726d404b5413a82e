#pragma once

#include "run/record.hpp"

// Whether a swept value gets to the script. If it does not, trials are all the same, and are ranked by their noise.
namespace engine {

/// Whether the engine acts on that key itself, or the program receives it or a part of it.
bool reaches(const std::string& key, const ProgramDescription& program);

/// For TrialRecord::unused.
std::vector<std::string> unused_keys(const RunRecord& trial, const ProgramDescription& program);

/// A key that a trial did not use, or "". A script may rightly pass one over, as momentum where it was told "adam", so
/// a trial that used such a choice shows nothing by itself.
std::string surely_unused_key(const RunRecord& trial);

/// The remedy, as a sentence.
std::string how_to_pass(const std::string& key);

}  // namespace engine
