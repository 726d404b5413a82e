#include "store/schema.hpp"

#include <array>

#include "os/files.hpp"
#include "os/machine.hpp"
#include "store/migrations.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// Add steps, and never change one that has been released.
// Records are JSON (run/record.hpp); the columns beside them repeat what queries filter by.
constexpr std::array released_steps{SchemaStep{R"sql(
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
)sql"},
                                    SchemaStep{R"sql(
  CREATE TABLE digests (
    run INTEGER, span INTEGER, last INTEGER, curves TEXT NOT NULL, PRIMARY KEY (run, span, last)) WITHOUT ROWID;
  CREATE TABLE holdings (
    run INTEGER NOT NULL, devices TEXT NOT NULL, bytes INTEGER NOT NULL, began INTEGER NOT NULL, ended INTEGER NOT NULL,
    trained INTEGER NOT NULL);
  CREATE INDEX holdings_by_run ON holdings (run, ended);
  CREATE INDEX holdings_by_end ON holdings (ended);
)sql"},
                                    SchemaStep{.convert = pin_monitors}, SchemaStep{R"sql(
  CREATE TABLE steps (
    run INTEGER, number INTEGER, step INTEGER NOT NULL, record TEXT NOT NULL, PRIMARY KEY (run, number)) WITHOUT ROWID;
  CREATE TABLE step_digests (
    run INTEGER, span INTEGER, last INTEGER, curves TEXT NOT NULL, PRIMARY KEY (run, span, last)) WITHOUT ROWID;
  CREATE TABLE end_calls (name TEXT PRIMARY KEY, record TEXT NOT NULL);
  CREATE TABLE stale_folders (run INTEGER PRIMARY KEY);
  INSERT INTO stale_folders SELECT id FROM runs;
  ALTER TABLE holdings ADD COLUMN used INTEGER;
  ALTER TABLE holdings ADD COLUMN measuring INTEGER;
)sql"}};

// SQLite's 512, less what it and this add to the name.
constexpr size_t longest_path = 490;
// Reading every page delays the command that starts a supervisor, so in a larger file damage is found as it is met.
constexpr uintmax_t largest_checked_whole = 16U << 20U;

void take_steps(Sqlite& database, std::span<const SchemaStep> steps, size_t version) {
  if (version == steps.size()) return;
  database.transaction([&] {
    for (const SchemaStep& step : steps.subspan(version)) {
      database.script(step.sql);
      if (step.convert != nullptr) step.convert(database);
    }
    database.script(fmt("PRAGMA user_version = {}", steps.size()));
  });
}

/// It appears whole, so one that is empty has been cut short.
void create(const std::string& file, std::span<const SchemaStep> steps) {
  const std::string fresh = file + ".new";
  for (const std::string& stale : {fresh, fresh + "-journal"}) fs::remove(stale);
  write_atomically(fresh, "");
  {
    Sqlite database(fresh);
    take_steps(database, steps, 0);
  }
  // SQLite would play the log of a database that was moved away into this one.
  if (fs::exists(file + "-wal")) fs::rename(file + "-wal", file + "-wal.old");
  fs::rename(fresh, file);
  sync_directory(fs::path(file).parent_path());
}

}  // namespace

std::span<const SchemaStep> schema_steps() { return released_steps; }

Sqlite open_database(const std::string& file, std::span<const SchemaStep> steps) {
  if (fs::weakly_canonical(file).native().size() > longest_path) {
    throw std::runtime_error(
        fmt("SQLite cannot open a path as long as {}. Use an ENGINE_HOME of up to 480 bytes.", file));
  }
  if (!fs::exists(file)) create(file, steps);
  Sqlite database(file);
  // Before anything is read, which would take it for a new one and delete its log.
  if (fs::file_size(file) == 0) database.refuse_as_damaged("it is empty");
  // The log's index is otherwise in shared memory, which a network file system cannot keep.
  if (is_on_network_file_system(file)) database.script("PRAGMA locking_mode = EXCLUSIVE");

  const int64_t version = database.integer("PRAGMA user_version").value_or(0);
  if (version <= 0) database.refuse_as_damaged("it is not the engine's");
  if (version > std::ssize(steps)) {
    throw std::runtime_error(
        fmt("{} was written by a newer engine (format {}; this one reads up to {}). Use that engine, or another "
            "ENGINE_HOME.",
            file, version, steps.size()));
  }
  std::string verdict = "ok";
  if (fs::file_size(file) <= largest_checked_whole)
    database.run("PRAGMA quick_check(1)", {}, [&](const Sqlite::Row& row) { verdict = row.text(0); });
  if (verdict != "ok") database.refuse_as_damaged(replace_all(verdict, "\n", " "));

  database.allow_writing();
  // The log grows for as long as an outside reader holds its place, and is cut back afterwards.
  database.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216");
  take_steps(database, steps, static_cast<size_t>(version));
  return database;
}

}  // namespace engine
