#include "store/schema.hpp"

#include <array>

#include "text/format.hpp"

namespace engine {
namespace {

// Step N takes a database from version N to N + 1. Add steps, and never change one that has been released.
// Records are JSON (run/record.hpp); the columns beside them repeat what queries filter by.
constexpr std::array steps{R"sql(
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, state TEXT NOT NULL, has_process INTEGER NOT NULL, sweep INTEGER,
    tags TEXT NOT NULL, fingerprint TEXT NOT NULL, ended_at INTEGER, record TEXT NOT NULL);
  CREATE INDEX runs_by_state ON runs (state);
  CREATE INDEX runs_by_name ON runs (name) WHERE sweep IS NULL;
  CREATE INDEX runs_by_sweep ON runs (sweep) WHERE sweep IS NOT NULL;
  CREATE INDEX runs_by_fingerprint ON runs (fingerprint) WHERE sweep IS NULL;
  CREATE INDEX runs_by_end ON runs (ended_at) WHERE ended_at IS NOT NULL;
  CREATE INDEX runs_with_process ON runs (id) WHERE has_process;
  CREATE TABLE run_specs (run INTEGER PRIMARY KEY, spec TEXT NOT NULL);
  CREATE TABLE epochs (run INTEGER, epoch INTEGER, record TEXT NOT NULL, PRIMARY KEY (run, epoch)) WITHOUT ROWID;
  CREATE TABLE events (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, record TEXT NOT NULL);
  CREATE INDEX events_by_run ON events (run);
  CREATE TABLE sweeps (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, state TEXT NOT NULL, fingerprint TEXT NOT NULL, record TEXT NOT NULL);
  CREATE TABLE sweep_specs (sweep INTEGER PRIMARY KEY, spec TEXT NOT NULL);
  CREATE TABLE footprints (key TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
  CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
  CREATE TABLE disabled_devices (name TEXT PRIMARY KEY);
)sql"};

}  // namespace

void migrate(Sqlite& database, const std::string& file) {
  const auto version = static_cast<size_t>(database.integer("PRAGMA user_version").value_or(0));
  if (version > steps.size()) {
    throw std::runtime_error(
        fmt("{} was written by a newer engine (format {}; this one reads up to {}). Use that engine, or another "
            "ENGINE_HOME.",
            file, version, steps.size()));
  }
  database.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  for (size_t step = version; step < steps.size(); ++step) {
    database.transaction([&] { database.script(fmt("{}; PRAGMA user_version = {}", steps.at(step), step + 1)); });
  }
}

}  // namespace engine
