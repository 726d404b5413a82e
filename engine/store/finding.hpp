#pragma once

#include "run/record.hpp"
#include "store/sqlite.hpp"

// Runs and sweeps a page at a time. docs/socket.md has the words of `search` and the keys of `sort`.
namespace engine::finding {

struct Query {
  std::string search;
  std::optional<State> state;
  std::optional<std::string> tag;
  std::optional<SweepId> sweep;
  json::value ids;  ///< an array, or null for any
  RunId after{};
  std::string sort = "id";
  bool descending = false;
  int64_t offset = 0;
  int64_t limit = 0;
  /// Counting reads every match, so doing it for each page of all the runs would take their number squared.
  bool counts = true;
};

struct Page {
  std::vector<RunRecord> runs;
  /// How many match, whatever the query's `state`.
  std::map<State, int64_t> counts;
};

/// Throws a UsageError for a `sort` that it does not know.
Page runs(Sqlite& sqlite, const Query& query);

/// Newest first.
std::vector<SweepRecord> sweeps(Sqlite& sqlite, int64_t offset, int64_t limit);
int64_t count_sweeps(Sqlite& sqlite);
/// Those with a run that has not ended.
int64_t points_under_way(Sqlite& sqlite, SweepId sweep);

}  // namespace engine::finding
