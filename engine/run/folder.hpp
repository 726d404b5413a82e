#pragma once

// The names inside a run's folder.
namespace engine::folder {

inline constexpr const char* experiment = "experiment.toml";
inline constexpr const char* log = "output.log";
inline constexpr const char* earlier_log = "output.log.1";
inline constexpr const char* weights = "weights.safetensors";
inline constexpr const char* best = "best.safetensors";
inline constexpr const char* recipe = "data-recipe.json";
inline constexpr const char* own_data = "own-data.json";
inline constexpr const char* bookmark = "bookmark.json";
inline constexpr const char* checkpoints = "checkpoints";
/// A script's view of the file system: its project, at the same path under this folder as under `/`.
inline constexpr const char* root = ".root";
/// A link to the project in there.
inline constexpr const char* work = "work";
/// A script's interpreter and packages, which its start-up hook writes.
inline constexpr const char* python = "python.json";
/// All that the database has of the run, for `engine import`.
inline constexpr const char* record = "engine-record.jsonl";
/// Holds the run's token, and is locked by its worker.
inline constexpr const char* lock = ".lock";

}  // namespace engine::folder
