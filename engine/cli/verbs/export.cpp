#include <set>

#include "cli/display/table_writer.hpp"
#include "cli/verb.hpp"
#include "client/comparison.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "client/paging.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

using Runs = std::map<int64_t, json::value>;

Runs chosen_runs(Client& client, const Arguments& arguments) {
  json::object query{{"experiments", arguments.has("--settings")}};
  if (arguments.has("--state")) query["state"] = checked_state(arguments.one("--state"));
  if (arguments.has("--tag")) query["tag"] = arguments.one("--tag");
  Runs runs;
  const auto take = [&](const char* key, const json::value& value) {
    json::object narrowed = query;
    narrowed[key] = value;
    for_each_run(client, narrowed, [&](const json::value& run) { runs[integer_at(run, "id")] = run; });
  };
  json::array ids;
  for (const std::string& name : arguments.all("RUN")) {
    const json::value id = client.call("show", {{"targets", json::array{name}}, {"top", 0}}).at("id");
    if (id.is_string()) {
      take("sweep", id);
    } else {
      ids.push_back(id);
    }
  }
  take("ids", arguments.has("RUN") ? json::value(ids) : json::value());
  return runs;
}

json::value iso_time(const json::value& unix_time) {
  if (!unix_time.is_number()) return nullptr;
  const auto since = std::chrono::floor<std::chrono::milliseconds>(Seconds(number_of(unix_time)));
  return json::value(fmt("{:%FT%TZ}", std::chrono::sys_time<std::chrono::milliseconds>(since)));
}

json::object row_of(const json::value& run) {
  json::object row;
  for (const char* key : {"id", "name", "kind", "sweep", "point", "seed", "state", "reason", "message", "epoch", "step",
                          "seconds", "attempts", "monitor", "mode", "dir", "note"}) {
    row[key] = member(run, key);
  }
  for (const char* key : {"tags", "devices"}) row[key] = joined(member(run, key));
  for (const char* key : {"submitted_at", "started_at", "ended_at"}) row[key] = iso_time(member(run, key));
  row["peak_memory"] = member(member(run, "memory"), "peak");
  row["best_epoch"] = member(member(run, "best"), "epoch");
  const auto add_each = [&](const char* prefix, const json::value& table) {
    if (!table.is_object()) return;
    for (const auto& [key, value] : table.get_object()) row[prefix + std::string(key)] = value;
  };
  add_each("params.", member(run, "params"));
  add_each("metrics.", member(run, "metrics"));
  add_each("best.", member(member(run, "best"), "metrics"));
  if (member(run, "experiment").is_object()) add_settings(row, "settings", member(run, "experiment"));
  if (member(run, "settings").is_object()) add_settings(row, "settings.script", member(run, "settings"));
  return row;
}

size_t export_runs(const Runs& runs, TableWriter::Format format, const fs::path& file) {
  std::vector<json::object> rows;
  std::set<std::string> keys;
  for (const auto& [id, run] : runs) {
    for (const auto& [key, value] : rows.emplace_back(row_of(run))) keys.emplace(key);
  }
  std::vector<std::string> columns{"id",           "name",       "kind",     "sweep",       "point",   "seed",
                                   "tags",         "state",      "reason",   "message",     "devices", "epoch",
                                   "step",         "seconds",    "attempts", "peak_memory", "monitor", "best_epoch",
                                   "submitted_at", "started_at", "ended_at", "dir",         "mode",    "note"};
  for (const char* prefix : {"params.", "metrics.", "best.", "settings."})
    std::ranges::copy_if(keys, std::back_inserter(columns), [&](const auto& key) { return key.starts_with(prefix); });
  TableWriter writer(columns, format, file);
  for (const json::object& row : rows) writer.add(row);
  return writer.finish();
}

size_t export_curves(Client& client, const Runs& runs, bool by_step, TableWriter::Format format, const fs::path& file) {
  const auto column_of = [](std::string_view key) {
    return (key == "run" || key == "name" ? "metrics." : "") + std::string(key);
  };
  std::set<std::string> metrics;
  for (const auto& [id, run] : runs) {
    const json::value curves = client.call("curves", {{"targets", as_target(id)}, {"buckets", 1}, {"steps", by_step}});
    for (const auto& name : metric_names(curves)) metrics.insert(column_of(name));
  }
  std::vector<std::string> columns{"run", "name", "epoch", "step", "seconds"};
  if (by_step) columns = {"run", "name", "step"};
  columns.insert(columns.end(), metrics.begin(), metrics.end());
  TableWriter writer(columns, format, file);
  for (const auto& [id, run] : runs) {
    (by_step ? for_each_step : for_each_epoch)(client, id, [&](const json::value& epoch) {
      json::object row{{"run", id}, {"name", member(run, "name")}};
      for (const auto& [key, value] : epoch.as_object()) row[column_of(key)] = value;
      writer.add(row);
    });
  }
  return writer.finish();
}

int export_results(const Arguments& arguments) {
  const fs::path file = arguments.one("--out");
  if (arguments.has("--out") && file.extension() != ".csv" && file.extension() != ".json")
    throw UsageError(fmt("--out takes a file that ends in .csv or .json, not '{}'.", file.string()));
  const bool has_curves = arguments.has("--curves") || arguments.has("--steps");
  if (has_curves && arguments.has("--settings"))
    throw UsageError("--settings adds columns to the table of runs, so it does not go with --curves or --steps.");
  const bool is_json = file.empty() ? arguments.wants_json() : file.extension() == ".json";
  const TableWriter::Format format = is_json ? TableWriter::Format::json : TableWriter::Format::csv;

  Client client;
  const Runs runs = chosen_runs(client, arguments);
  const size_t rows = has_curves ? export_curves(client, runs, arguments.has("--steps"), format, file)
                                 : export_runs(runs, format, file);
  if (file.empty()) return success;
  if (arguments.wants_json()) {
    print_json({{"file", fs::absolute(file).string()}, {"rows", rows}});
  } else {
    print_line(fmt("Wrote {} to {}.", count_of(rows, "row"), file.string()));
  }
  return success;
}

}  // namespace

Verb export_verb() {
  return {"export",
          "Write runs, or their curves, as CSV or JSON",
          {{"RUN", "Runs' ids, sweeps' ids such as s3, or names. By default, every run", Option::many},
           {"--curves", "A row for each epoch, and not for each run"},
           {"--steps", "A row for each step at which a metric was logged"},
           {"--settings", "Add a column for every key of the experiments, and every option of their scripts"},
           {"--state", "Only runs in this state", Option::one, "STATE"},
           {"--tag", "Only runs with this tag", Option::one, "TAG"},
           {"--out", "A .csv or .json file, in place of standard output", Option::one, "FILE"}},
          export_results};
}

}  // namespace engine::cli
