#include "api/request.hpp"
#include "run/error.hpp"
#include "store/finding.hpp"

namespace engine {
namespace {

struct FindParameters {
  std::string search;
  std::optional<State> state;
  std::optional<std::string> tag;
  json::value sweep;
  json::value ids;
  std::optional<std::string> sort;
  bool descending = false;
  bool counts = true;
  bool experiments = false;
};
BOOST_DESCRIBE_STRUCT(FindParameters, (), (search, state, tag, sweep, ids, sort, descending, counts, experiments))

SweepId sweep_id(const std::string& text) {
  if (!text.starts_with('s') || text.size() < 2 || text.size() > 18 ||
      text.find_first_not_of("0123456789", 1) != std::string::npos) {
    throw UsageError("sweep must be a sweep's id, such as s3.");
  }
  return SweepId{std::stoll(text.substr(1))};
}

finding::Query query_of(const Request& request, const FindParameters& parameters) {
  finding::Query query{.search = parameters.search,
                       .after = RunId{request.count("after", 0, 0)},
                       .descending = parameters.descending,
                       .offset = request.count("offset", 0, 0),
                       .limit = request.count("limit", 100, 0, 500),
                       .counts = parameters.counts};
  query.state = parameters.state;
  query.ids = parameters.ids;
  query.tag = parameters.tag;
  if (!parameters.sweep.is_null()) query.sweep = sweep_id(text_of(parameters.sweep));
  if (parameters.sort) query.sort = *parameters.sort;
  return query;
}

}  // namespace

Task<json::value> handle_find(Request& request) {
  auto parameters = request.as<FindParameters>();
  const finding::Query query = query_of(request, parameters);
  finding::Page page;
  std::map<RunId, RunSpec> specs;
  co_await request.backend.storage.read([&](Database& database) {
    page = finding::runs(database.sqlite(), query);
    if (!parameters.experiments) return;
    for (const RunRecord& run : page.runs) specs[run.id] = database.spec(run.id);
  });
  json::array runs;
  for (const RunRecord& stored : page.runs) {
    json::object run = control::to_public(request.backend.runs.freshest(stored));
    if (parameters.experiments) {
      run["experiment"] = std::move(specs.at(stored.id).experiment);
      run["settings"] = std::move(specs.at(stored.id).script_settings);
      run["changes"] = control::to_public(stored.changes);
    }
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

}  // namespace engine
