#include "supervisor/browsing.hpp"

#include "run/error.hpp"
#include "store/curves.hpp"
#include "store/finding.hpp"
#include "store/holdings.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/targets.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int64_t largest_page = 500;
constexpr int64_t most_rows = 5000;
constexpr int64_t most_buckets = 2000;
constexpr int64_t unbounded = INT64_MAX / 2;

int64_t count_at(const Request& request, const char* key, int64_t usual, int64_t least, int64_t most) {
  const json::value& given = request[key];
  if (given.is_null()) return usual;
  if (!given.is_int64() || given.get_int64() < least || given.get_int64() > most) {
    throw UsageError(
        fmt("{} must be a whole number, from {}{}.", key, least, most == unbounded ? "" : fmt(" to {}", most)));
  }
  return given.get_int64();
}

Task<RunId> one_run(Request& request) {
  const Targets targets = co_await find_targets(request, Naming::newest);
  if (targets.runs.empty()) throw UsageError("a sweep has no curve of its own. `engine show` lists its trials.");
  co_return targets.runs.front()->record.id;
}

SweepId sweep_id(const std::string& text) {
  if (!text.starts_with('s') || text.size() < 2 || text.size() > 18 ||
      text.find_first_not_of("0123456789", 1) != std::string::npos) {
    throw UsageError("sweep must be a sweep's id, such as s3.");
  }
  return SweepId{std::stoll(text.substr(1))};
}

finding::Query query_of(const Request& request) {
  finding::Query query{.search = text_of(request["search"]),
                       .after = RunId{count_at(request, "after", 0, 0, unbounded)},
                       .descending = request.flag("descending"),
                       .offset = count_at(request, "offset", 0, 0, unbounded),
                       .limit = count_at(request, "limit", 100, 0, largest_page),
                       .counts = request["counts"] != json::value(false)};
  decode(request["state"], query.state);
  query.ids = request["ids"];
  if (request["tag"].is_string()) query.tag = text_of(request["tag"]);
  if (!request["sweep"].is_null()) query.sweep = sweep_id(text_of(request["sweep"]));
  if (request["sort"].is_string()) query.sort = text_of(request["sort"]);
  return query;
}

}  // namespace

Task<json::value> find_runs(Request& request) {
  Supervisor& supervisor = request.supervisor;
  const finding::Query query = query_of(request);
  const bool with_experiments = request.flag("experiments");
  finding::Page page;
  std::map<RunId, json::object> experiments;
  co_await supervisor.read([&](Database& database) {
    page = finding::runs(database.sqlite(), query);
    if (!with_experiments) return;
    for (const RunRecord& run : page.runs) experiments[run.id] = database.spec(run.id).experiment;
  });
  json::array runs;
  for (const RunRecord& stored : page.runs) {
    json::object run = control::to_public(supervisor.runs.freshest(stored));
    if (with_experiments) run["experiment"] = std::move(experiments.at(stored.id));
    runs.push_back(std::move(run));
  }
  if (!query.counts) co_return json::object{{"runs", std::move(runs)}};
  json::object counts;
  int64_t total = 0;
  for (const auto& [state, count] : page.counts) {
    counts[label(state)] = count;
    if (query.state.value_or(state) == state) total += count;
  }
  co_return json::object{{"runs", std::move(runs)}, {"total", total}, {"counts", std::move(counts)}};
}

Task<json::value> list_sweeps(Request& request) {
  const int64_t offset = count_at(request, "offset", 0, 0, unbounded);
  const int64_t limit = count_at(request, "limit", 100, 0, largest_page);
  json::array sweeps;
  int64_t total = 0;
  co_await request.supervisor.read([&](Database& database) {
    for (const SweepRecord& sweep : finding::sweeps(database.sqlite(), offset, limit))
      sweeps.push_back(control::to_public(sweep));
    total = finding::count_sweeps(database.sqlite());
  });
  co_return json::object{{"sweeps", std::move(sweeps)}, {"total", total}};
}

Task<json::value> list_epochs(Request& request) {
  const int64_t after = count_at(request, "after", 0, 0, unbounded);
  const int64_t limit = count_at(request, "limit", unbounded, 1, unbounded);
  const RunId id = co_await one_run(request);
  json::array epochs;
  co_await request.supervisor.read([&](Database& database) {
    for (const EpochRecord& epoch : curves::epochs_after(database.sqlite(), id, after, limit))
      epochs.push_back(control::to_public(epoch));
  });
  co_return epochs;
}

Task<json::value> thinned_curves(Request& request) {
  const int64_t from = count_at(request, "from", 1, 1, unbounded);
  const int64_t to = count_at(request, "to", unbounded, 1, unbounded);
  const int64_t buckets = count_at(request, "buckets", 400, 1, most_buckets);
  const RunId id = co_await one_run(request);
  json::object found;
  co_await request.supervisor.read(
      [&](Database& database) { found = curves::thinned(database.sqlite(), id, from, to, buckets); });
  co_return found;
}

Task<json::value> list_holdings(Request& request) {
  const double since = decoded<std::optional<double>>(request["since"]).value_or(0);
  const int64_t limit = count_at(request, "limit", 2000, 1, most_rows);
  std::optional<RunId> run;
  if (!request["targets"].is_null()) run = co_await one_run(request);
  json::array found;
  co_await request.supervisor.read(
      [&](Database& database) { found = holdings::latest(database.sqlite(), run, since, limit); });
  co_return found;
}

}  // namespace engine
