#pragma once

#include "run/record.hpp"
#include "store/sqlite.hpp"

// A run's curves at any scale, at a cost that does not grow with their length: beside the epochs are digests, each of
// which is the thinned curves of a span of epochs.
namespace engine::curves {

/// Call it when an epoch has been stored.
void digest_up_to(Sqlite& sqlite, RunId run, int64_t epoch);

/// The epochs `from` to `to` in about `buckets` buckets, as Thinning gives them.
json::object thinned(Sqlite& sqlite, RunId run, int64_t from, int64_t to, int64_t buckets);

/// Gives each of those curves `seconds`: how long the run had trained at each point. It reads every epoch up to there.
void add_times(Sqlite& sqlite, RunId run, json::object& curves);

/// Up to `most` whole epochs.
std::vector<EpochRecord> epochs_after(Sqlite& sqlite, RunId run, int64_t after, int64_t most);

// Metrics by step are kept in the same way, by the number of their row: a script's own steps may repeat, or go back.

void put_steps(Sqlite& sqlite, RunId run, int64_t after, const std::vector<StepRecord>& rows);
void forget_steps_after(Sqlite& sqlite, RunId run, int64_t rows);
/// A run from before there were any has those of its epochs.
std::vector<StepRecord> steps_after(Sqlite& sqlite, RunId run, int64_t after, int64_t most);
/// As `thinned`, between two steps, and with "steps" in place of "epochs".
json::object thinned_by_step(Sqlite& sqlite, RunId run, int64_t from, int64_t to, int64_t buckets);

}  // namespace engine::curves
