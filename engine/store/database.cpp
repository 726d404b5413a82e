#include "store/database.hpp"

#include "store/curves.hpp"
#include "store/reading.hpp"
#include "store/schema.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

using Value = Sqlite::Value;

constexpr const char* matches_filter =
    "(?1 IS NULL OR state = ?1) AND (?2 IS NULL OR EXISTS (SELECT 1 FROM json_each(tags) WHERE value = ?2))"
    " AND (?3 IS NULL OR instr(record, '\"project\":' || json_quote(?3))"
    " OR instr(record, '\"dir\":' || rtrim(json_quote(?3 || '/runs/'), '\"')))";

template <class Record>
std::string stored(const Record& record) {
  return dump_json(encode(record));
}

std::vector<Value> values_of(const RunFilter& filter) {
  return {filter.state ? Value(label(*filter.state)) : nullptr, filter.tag ? Value(*filter.tag) : nullptr,
          filter.project ? Value(*filter.project) : nullptr};
}

template <class Record>
std::optional<Record> first_of(std::vector<Record> records) {
  return records.empty() ? std::nullopt : std::optional(std::move(records.front()));
}

}  // namespace

Database::Database(const std::string& file) : sqlite_(open_database(file)) {}

template <class Record>
std::vector<Record> Database::records(const std::string& sql, const std::vector<Value>& values) {
  return read_records<Record>(sqlite_, sql, values);
}

int64_t Database::counter(const std::string& name) {
  return sqlite_.integer("SELECT value FROM counters WHERE name = ?", {name}).value_or(0);
}

void Database::raise_counter(const char* name, int64_t value) {
  sqlite_.run("INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value < ?2",
              {name, value});
}

void Database::put(const RunRecord& run) {
  const Value ended_at = run.ended_at ? Value(static_cast<int64_t>(*run.ended_at * 1e6)) : nullptr;
  sqlite_.run(
      "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {number(run.id), run.name, label(run.state), int64_t{run.process || run.job.is_live ? 1 : 0},
       run.sweep ? Value(number(*run.sweep)) : nullptr, stored(run.tags), run.fingerprint, ended_at, stored(run)});
  raise_counter("run", number(run.id));
  raise_counter("submission", run.submission);
}

void Database::put(RunId run, const RunSpec& spec) {
  sqlite_.run("INSERT OR REPLACE INTO run_specs VALUES (?, ?)", {number(run), stored(spec)});
}

void Database::put(RunId run, const EpochRecord& epoch) {
  sqlite_.run("INSERT OR REPLACE INTO epochs VALUES (?, ?, ?)", {number(run), epoch.number(), stored(epoch)});
  curves::digest_up_to(sqlite_, run, epoch.number());
}

void Database::put(RunId run, const RunEvent& event) {
  sqlite_.run("INSERT INTO events (run, record) VALUES (?, ?)", {number(run), stored(event)});
}

void Database::replace_epochs(RunId run, const std::vector<EpochRecord>& epochs) {
  for (const char* table : {"epochs", "digests"})
    sqlite_.run(fmt("DELETE FROM {} WHERE run = ?", table), {number(run)});
  for (const EpochRecord& epoch : epochs) put(run, epoch);
}

void Database::remove(RunId run) {
  sqlite_.run("DELETE FROM runs WHERE id = ?", {number(run)});
  for (const char* table :
       {"run_specs", "epochs", "digests", "steps", "step_digests", "events", "holdings", "stale_folders"})
    sqlite_.run(fmt("DELETE FROM {} WHERE run = ?", table), {number(run)});
}

std::optional<RunRecord> Database::run(RunId id) {
  return first_of(records<RunRecord>("SELECT record FROM runs WHERE id = ?", {number(id)}));
}

RunSpec Database::spec(RunId id) {
  return records<RunSpec>("SELECT spec FROM run_specs WHERE run = ?", {number(id)}).at(0);
}

std::vector<EpochRecord> Database::epochs(RunId id) {
  return records<EpochRecord>("SELECT record FROM epochs WHERE run = ? ORDER BY epoch", {number(id)});
}

std::vector<RunEvent> Database::events(RunId id) {
  return records<RunEvent>("SELECT record FROM events WHERE run = ? ORDER BY id", {number(id)});
}

std::vector<RunRecord> Database::runs(const RunFilter& filter) {
  auto values = values_of(filter);
  values.emplace_back(filter.most_ended);
  return records<RunRecord>(
      fmt("SELECT record FROM runs WHERE id IN ("
          " SELECT id FROM runs WHERE state IN ('queued', 'running', 'paused') AND {0} UNION ALL"
          " SELECT id FROM (SELECT id FROM runs WHERE ended_at IS NOT NULL AND {0} ORDER BY ended_at DESC LIMIT ?4)"
          ") ORDER BY id",
          matches_filter),
      values);
}

int64_t Database::count(const RunFilter& filter) {
  if (!filter.state && !filter.tag) return sqlite_.integer("SELECT count(*) FROM runs").value_or(0);
  return sqlite_.integer(fmt("SELECT count(*) FROM runs WHERE {}", matches_filter), values_of(filter)).value_or(0);
}

std::vector<RunRecord> Database::trials(SweepId id) {
  return records<RunRecord>("SELECT record FROM runs WHERE sweep = ? ORDER BY id", {number(id)});
}

std::vector<Namesake> Database::named(const std::string& name) {
  std::vector<Namesake> found;
  sqlite_.run(
      "SELECT '' || id, state, spec ->> '$.submitter.directory', coalesce(spec ->> '$.provenance.file', ''),"
      " record ->> 'submission' AS submission, id FROM runs JOIN run_specs ON run = id WHERE name = ?1 AND sweep IS "
      "NULL"
      " UNION ALL SELECT 's' || id, state, spec ->> '$.submitter.directory', spec ->> '$.document.file',"
      " record ->> 'submission', id FROM sweeps JOIN sweep_specs ON sweep = id WHERE name = ?1 ORDER BY submission, id",
      {name}, [&](const Sqlite::Row& row) {
        found.push_back({std::string(row.text(0)), decoded<State>(json::string(row.text(1))), std::string(row.text(2)),
                         std::string(row.text(3))});
      });
  return found;
}

std::vector<std::string> Database::recent_names() {
  std::vector<std::string> names;
  sqlite_.run(
      "SELECT name FROM (SELECT name FROM runs WHERE sweep IS NULL ORDER BY id DESC LIMIT 200)"
      " UNION SELECT name FROM (SELECT name FROM sweeps ORDER BY id DESC LIMIT 200)",
      {}, [&](const Sqlite::Row& row) { names.emplace_back(row.text(0)); });
  return names;
}

std::vector<RunRecord> Database::unsettled_runs() {
  return records<RunRecord>(
      "SELECT record FROM runs WHERE id IN (SELECT id FROM runs WHERE state IN ('queued', 'running') UNION SELECT id "
      "FROM runs WHERE has_process)",
      {});
}

std::string Database::completed_as(const std::string& fingerprint) {
  std::string id;
  sqlite_.run(
      "SELECT '' || id, record ->> 'submission' AS submission FROM runs INDEXED BY runs_by_fingerprint"
      " WHERE fingerprint = ?1 AND sweep IS NULL AND state = 'completed'"
      " UNION ALL SELECT 's' || id, record ->> 'submission' FROM sweeps"
      " WHERE fingerprint = ?1 AND state = 'completed' AND NOT EXISTS ("
      " SELECT 1 FROM runs WHERE sweep = sweeps.id AND state NOT IN ('completed', 'pruned')"
      " AND record ->> 'reason' NOT IN ('invalid', 'out_of_memory', 'nan')) ORDER BY submission DESC LIMIT 1",
      {fingerprint}, [&](const Sqlite::Row& row) { id = row.text(0); });
  return id;
}

std::map<std::string, RunId> Database::runs_by_token() {
  std::map<std::string, RunId> found;
  sqlite_.run("SELECT record ->> 'token', id FROM runs", {},
              [&](const Sqlite::Row& row) { found.emplace(row.text(0), RunId{row.integer(1)}); });
  return found;
}

std::map<std::string, std::string> Database::models_that_name_outputs() {
  std::map<std::string, std::string> found;
  sqlite_.run(
      "WITH specs (id, spec, path) AS (SELECT '' || run, spec, '$.experiment.model' FROM run_specs"
      " UNION ALL SELECT 's' || sweep, spec, '$.document.tree' FROM sweep_specs)"
      " SELECT id, spec -> path AS model FROM specs WHERE (instr(spec, '/work') OR instr(spec, '.safetensors'))"
      " AND (instr(model, '/work') OR instr(model, '.safetensors'))",
      {}, [&](const Sqlite::Row& row) { found.emplace(row.text(0), row.text(1)); });
  return found;
}

void Database::put(const SweepRecord& sweep) {
  sqlite_.run("INSERT OR REPLACE INTO sweeps VALUES (?, ?, ?, ?, ?)",
              {number(sweep.id), sweep.name, label(sweep.state), sweep.fingerprint, stored(sweep)});
  raise_counter("sweep", number(sweep.id));
  raise_counter("submission", sweep.submission);
}

void Database::put(SweepId sweep, const SweepSpec& spec) {
  sqlite_.run("INSERT OR REPLACE INTO sweep_specs VALUES (?, ?)", {number(sweep), stored(spec)});
}

void Database::remove(SweepId sweep) {
  sqlite_.run("DELETE FROM sweeps WHERE id = ?", {number(sweep)});
  sqlite_.run("DELETE FROM sweep_specs WHERE sweep = ?", {number(sweep)});
}

std::optional<SweepRecord> Database::sweep(SweepId id) {
  return first_of(records<SweepRecord>("SELECT record FROM sweeps WHERE id = ?", {number(id)}));
}

SweepSpec Database::spec(SweepId id) {
  return records<SweepSpec>("SELECT spec FROM sweep_specs WHERE sweep = ?", {number(id)}).at(0);
}

std::vector<SweepRecord> Database::sweeps_in(State state) {
  return records<SweepRecord>("SELECT record FROM sweeps WHERE state = ? ORDER BY id", {label(state)});
}

bool Database::mentions(const std::string& text) {
  return sqlite_
      .integer(
          "SELECT 1 FROM sweep_specs WHERE instr(spec, ?1) UNION ALL SELECT 1 FROM run_specs WHERE instr(spec, ?1) "
          "LIMIT 1",
          {text})
      .has_value();
}

void Database::put_footprint(const std::string& key, const KnownFootprint& footprint) {
  sqlite_.run("INSERT OR REPLACE INTO footprints VALUES (?, ?)", {key, stored(footprint)});
  // A forgotten footprint is only measured again.
  sqlite_.run("DELETE FROM footprints WHERE rowid < last_insert_rowid() - 10000");
}

std::map<std::string, KnownFootprint> Database::footprints() {
  std::map<std::string, KnownFootprint> found;
  sqlite_.run("SELECT key, record FROM footprints", {},
              [&](const Sqlite::Row& row) { decode(parse_json(row.text(1)), found[std::string(row.text(0))]); });
  return found;
}

void Database::set_disabled(const std::string& device, bool disabled) {
  sqlite_.run(
      disabled ? "INSERT OR IGNORE INTO disabled_devices VALUES (?)" : "DELETE FROM disabled_devices WHERE name = ?",
      {device});
}

std::set<std::string> Database::disabled_devices() {
  std::set<std::string> names;
  sqlite_.run("SELECT name FROM disabled_devices", {}, [&](const Sqlite::Row& row) { names.emplace(row.text(0)); });
  return names;
}

}  // namespace engine
