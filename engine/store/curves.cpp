#include "store/curves.hpp"

#include "store/reading.hpp"
#include "store/thinning.hpp"
#include "text/format.hpp"

namespace engine::curves {
namespace {

// The spans of the digests are its powers.
constexpr int64_t fan_out = 16;

struct Tables {
  const char* rows;
  const char* key;  ///< which counts the rows from 1
  const char* digests;
};
constexpr Tables by_epoch{"epochs", "epoch", "digests"};
constexpr Tables by_step{"steps", "number", "step_digests"};

/// One of a run's two series of rows.
class Series {
 public:
  Series(Sqlite& sqlite, const Tables& tables, RunId run) : sqlite_(sqlite), tables_(tables), run_(number(run)) {}

  int64_t size() const {
    return sqlite_.integer(fmt("SELECT max({}) FROM {} WHERE run = ?", tables_.key, tables_.rows), {run_}).value_or(0);
  }

  void digest_up_to(int64_t last) const {
    for (int64_t span = fan_out; span <= last && last % span == 0; span *= fan_out) {
      Thinning thinning(span);
      gather(span / fan_out, last - span + 1, last, thinning);
      sqlite_.run(fmt("INSERT OR REPLACE INTO {} VALUES (?, ?, ?, ?)", tables_.digests),
                  {run_, span, last, dump_json(thinning.curves())});
    }
  }

  json::object thinned(int64_t from, int64_t to, int64_t buckets) const {
    to = std::min(to, size());
    if (from > to) return {};
    const int64_t least_width = (to - from + buckets) / buckets;
    int64_t span = 1;
    while (span * fan_out <= least_width) span *= fan_out;
    Thinning thinning((least_width + span - 1) / span * span);
    gather(span, from, to, thinning);
    return thinning.curves();
  }

  template <class Record>
  std::vector<Record> rows_after(int64_t after, int64_t most) const {
    return read_records<Record>(
        sqlite_,
        fmt("SELECT record FROM {0} WHERE run = ? AND {1} > ? ORDER BY {1} LIMIT ?", tables_.rows, tables_.key),
        {run_, after, most});
  }

  int64_t step_of(int64_t row) const { return rows_after<StepRecord>(row - 1, 1).at(0).step; }

 private:
  /// Reads digests of `span` rows where they fit and exist, and finer ones for the rest.
  void gather(int64_t span, int64_t from, int64_t to, Thinning& thinning) const {
    if (from > to) return;
    if (span == 1) {
      sqlite_.run(fmt("SELECT {1}, record FROM {0} WHERE run = ? AND {1} BETWEEN ? AND ? ORDER BY {1}", tables_.rows,
                      tables_.key),
                  {run_, from, to}, [&](const Sqlite::Row& row) {
                    thinning.add_epoch(row.integer(0), read_record<StepRecord>(sqlite_, row.text(1)).metrics);
                  });
      return;
    }
    // Read out first, since filling a gap runs the same statement.
    std::vector<std::pair<int64_t, std::string>> digests;
    sqlite_.run(fmt("SELECT last, curves FROM {} WHERE run = ? AND span = ? AND last BETWEEN ? AND ? ORDER BY last",
                    tables_.digests),
                {run_, span, from + span - 1, to},
                [&](const Sqlite::Row& row) { digests.emplace_back(row.integer(0), row.text(1)); });
    int64_t next = from;
    for (const auto& [last, digest] : digests) {
      gather(span / fan_out, next, last - span, thinning);
      thinning.add_curves(read_record<json::object>(sqlite_, digest));
      next = last + 1;
    }
    gather(span / fan_out, next, to, thinning);
  }

  Sqlite& sqlite_;
  Tables tables_;
  int64_t run_;
};

bool has_steps(Sqlite& sqlite, RunId run) { return Series(sqlite, by_step, run).size() > 0; }

}  // namespace

void digest_up_to(Sqlite& sqlite, RunId run, int64_t epoch) { Series(sqlite, by_epoch, run).digest_up_to(epoch); }

json::object thinned(Sqlite& sqlite, RunId run, int64_t from, int64_t to, int64_t buckets) {
  return Series(sqlite, by_epoch, run).thinned(from, to, buckets);
}

void add_times(Sqlite& sqlite, RunId run, json::object& curves) {
  std::map<int64_t, double> times;
  for (const auto& [metric, curve] : curves) {
    for (const json::value& epoch : curve.at("epochs").as_array()) times.emplace(epoch.as_int64(), 0);
  }
  int64_t summed = 0;
  double total = 0;
  for (auto& [epoch, time] : times) {
    const auto since = sqlite.integer(
        "SELECT CAST(1e6 * total(record ->> 'seconds') AS INTEGER) FROM epochs WHERE run = ? AND epoch > ? AND epoch "
        "<= ?",
        {number(run), std::exchange(summed, epoch), epoch});
    time = total += static_cast<double>(since.value_or(0)) / 1e6;
  }
  for (auto& [metric, curve] : curves) {
    json::array seconds;
    for (const json::value& epoch : curve.at("epochs").as_array()) seconds.emplace_back(times.at(epoch.as_int64()));
    curve.as_object()["seconds"] = std::move(seconds);
  }
}

std::vector<EpochRecord> epochs_after(Sqlite& sqlite, RunId run, int64_t after, int64_t most) {
  return Series(sqlite, by_epoch, run).rows_after<EpochRecord>(after, most);
}

void put_steps(Sqlite& sqlite, RunId run, int64_t after, const std::vector<StepRecord>& rows) {
  for (const StepRecord& row : rows) {
    sqlite.run("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?)",
               {number(run), ++after, row.step, dump_json(encode(row))});
    Series(sqlite, by_step, run).digest_up_to(after);
  }
}

void forget_steps_after(Sqlite& sqlite, RunId run, int64_t rows) {
  sqlite.run("DELETE FROM steps WHERE run = ? AND number > ?", {number(run), rows});
  sqlite.run("DELETE FROM step_digests WHERE run = ? AND last > ?", {number(run), rows});
}

std::vector<StepRecord> steps_after(Sqlite& sqlite, RunId run, int64_t after, int64_t most) {
  return Series(sqlite, has_steps(sqlite, run) ? by_step : by_epoch, run).rows_after<StepRecord>(after, most);
}

json::object thinned_by_step(Sqlite& sqlite, RunId run, int64_t from, int64_t to, int64_t buckets) {
  const bool is_logged = has_steps(sqlite, run);
  const Series series(sqlite, is_logged ? by_step : by_epoch, run);
  int64_t first = 1;
  int64_t last = series.size();
  if (is_logged && from > 0) {
    sqlite.run(
        "SELECT ifnull(min(number), 1), ifnull(max(number), 0) FROM steps WHERE run = ? AND step BETWEEN ? AND ?",
        {number(run), from, to}, [&](const Sqlite::Row& row) {
          first = row.integer(0);
          last = row.integer(1);
        });
  }
  json::object curves = series.thinned(first, last, buckets);
  std::map<int64_t, int64_t> step_by_row;
  for (auto& [metric, curve] : curves) {
    std::multimap<int64_t, json::value> points;
    const json::array& rows = curve.at("epochs").as_array();
    for (size_t index = 0; index < rows.size(); ++index) {
      const auto [known, is_new] = step_by_row.try_emplace(rows[index].as_int64());
      if (is_new) known->second = series.step_of(known->first);
      if (known->second >= from && known->second <= to) points.emplace(known->second, curve.at("values").at(index));
    }
    json::array steps;
    json::array values;
    for (const auto& [step, value] : points) {
      steps.emplace_back(step);
      values.push_back(value);
    }
    curve = {{"steps", std::move(steps)}, {"values", std::move(values)}};
  }
  return curves;
}

}  // namespace engine::curves
