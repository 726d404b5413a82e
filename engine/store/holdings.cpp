#include "store/holdings.hpp"

#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::holdings {
namespace {

// The end of a holding that lasts, so that one index finds those that reach into any period.
constexpr int64_t never = INT64_MAX;

int64_t microseconds(double seconds) { return static_cast<int64_t>(std::clamp(seconds, 0.0, 1e12) * 1e6); }
double seconds(int64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

}  // namespace

void note(Sqlite& sqlite, const RunRecord& run, double time) {
  if (run.attempts == 0) return;
  const bool holds = run.state == State::running || run.process;
  const std::string devices = dump_json(encode(run.devices));
  const auto bytes = static_cast<int64_t>(run.memory.reserved.device.count());
  const int64_t trained = microseconds(run.seconds.count());
  const auto used = static_cast<int64_t>(run.memory.peak.device.count());
  const int64_t measuring = run.memory.measurement.is_awaited && !run.memory.measurement.is_done ? 1 : 0;
  sqlite.run("UPDATE holdings SET used = ? WHERE run = ? AND ended = ?", {used, number(run.id), never});
  if (holds && sqlite.integer(
                   "SELECT 1 FROM holdings WHERE run = ? AND ended = ? AND devices = ? AND bytes = ? AND measuring = ?",
                   {number(run.id), never, devices, bytes, measuring})) {
    return;
  }
  // A supervisor may hear of an interruption days after it, so then the end is reckoned by the run's own clock.
  sqlite.run(
      "UPDATE holdings SET ended = max(began, iif(?3, min(?4, began + ?5 - trained), ?4)) WHERE run = ?1 AND ended = "
      "?2",
      {number(run.id), never, int64_t{run.reason == Reason::interrupted ? 1 : 0}, microseconds(time), trained});
  if (holds) {
    sqlite.run("INSERT INTO holdings VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               {number(run.id), devices, bytes, microseconds(time), never, trained, used, measuring});
  }
}

json::array latest(Sqlite& sqlite, std::optional<RunId> run, double since, int64_t most) {
  json::array found;
  sqlite.run(
      // An older engine's rows have neither of the last two.
      fmt("SELECT run, name, devices, bytes, began, ended, ifnull(used, record ->> '$.memory.peak.device'),"
          " ifnull(measuring, bytes > record ->> '$.memory.reserved.device') FROM ("
          " SELECT * FROM holdings WHERE {} ended >= ?2 ORDER BY ended DESC LIMIT ?3"
          ") JOIN runs ON id = run ORDER BY began",
          run ? "run = ?1 AND" : ""),
      {number(run.value_or(RunId{})), microseconds(since), most}, [&](const Sqlite::Row& row) {
        found.push_back({{"run", row.integer(0)},
                         {"name", row.text(1)},
                         {"devices", parse_json(row.text(2))},
                         {"bytes", row.integer(3)},
                         {"used", row.integer(6)},
                         {"measuring", row.integer(7) != 0},
                         {"from", seconds(row.integer(4))},
                         {"to", row.integer(5) == never ? json::value() : json::value(seconds(row.integer(5)))}});
      });
  return found;
}

}  // namespace engine::holdings
