#pragma once

#include "runs/record_file.hpp"

// Runs' folders that have come from elsewhere.
namespace engine {

struct ForeignRun {
  fs::path folder;
  RecordHead head;  ///< with its paths as they are here, and its ids as they were there
  fs::path origin;  ///< where its folder was made
};

/// In the order of their ids, each once. Adds to `refusals` a line for each folder that cannot be taken. It blocks.
std::vector<ForeignRun> find_foreign_runs(const std::vector<fs::path>& folders, std::vector<std::string>& refusals);

/// Points what named a run's old folder, or anything beside it, to the new place.
void relocate(RunRecord& record, RunSpec& spec, const fs::path& folder);
void relocate(SweepSpec& spec, const fs::path& from, const fs::path& to);

/// Whether a worker has that folder now.
bool is_in_use(const fs::path& folder);

}  // namespace engine
