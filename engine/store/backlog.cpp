#include "store/backlog.hpp"

#include "store/reading.hpp"

namespace engine::backlog {

void add_call(Sqlite& sqlite, const EndCall& call) {
  sqlite.run("INSERT OR REPLACE INTO end_calls VALUES (?, ?)", {call.name, dump_json(encode(call))});
}

void forget_call(Sqlite& sqlite, const std::string& name) {
  sqlite.run("DELETE FROM end_calls WHERE name = ?", {name});
}

std::vector<EndCall> calls(Sqlite& sqlite) {
  return read_records<EndCall>(sqlite, "SELECT record FROM end_calls ORDER BY rowid", {});
}

void set_stale(Sqlite& sqlite, RunId run, bool is_stale) {
  sqlite.run(is_stale ? "INSERT OR IGNORE INTO stale_folders VALUES (?)" : "DELETE FROM stale_folders WHERE run = ?",
             {number(run)});
}

std::vector<RunId> stale_folders(Sqlite& sqlite) {
  std::vector<RunId> runs;
  sqlite.run("SELECT run FROM stale_folders", {},
             [&](const Sqlite::Row& row) { runs.push_back(RunId{row.integer(0)}); });
  return runs;
}

}  // namespace engine::backlog
