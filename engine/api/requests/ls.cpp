#include "api/request.hpp"

namespace engine {
namespace {

struct LsParameters {
  bool all = false;
  std::optional<State> state;
  std::optional<std::string> tag;
  std::optional<std::string> project;
};
BOOST_DESCRIBE_STRUCT(LsParameters, (), (all, state, tag, project))

constexpr int64_t latest_ended = 20;

/// The project's own ended runs take the places first, however busy the other projects have been.
std::vector<RunRecord> with_own_first(Database& database, RunFilter filter, const std::string& project) {
  std::vector<RunRecord> others = database.runs(filter);
  filter.project = project;
  std::vector<RunRecord> runs = database.runs(filter);
  std::erase_if(others,
                [&](const RunRecord& run) { return std::ranges::binary_search(runs, run.id, {}, &RunRecord::id); });
  int64_t places = latest_ended - std::ranges::count_if(runs, has_ended, &RunRecord::state);
  std::ranges::sort(others, std::greater{}, &RunRecord::ended_at);
  for (RunRecord& run : others) {
    places -= has_ended(run.state) ? 1 : 0;
    if (places >= 0 || !has_ended(run.state)) runs.push_back(std::move(run));
  }
  std::ranges::sort(runs, {}, &RunRecord::id);
  return runs;
}

}  // namespace

Task<json::value> handle_ls(Request& request) {
  auto parameters = request.as<LsParameters>();
  const RunFilter filter{parameters.state, parameters.tag, parameters.all ? -1 : latest_ended};
  std::vector<RunRecord> records;
  int64_t total = 0;
  co_await request.backend.storage.read([&](Database& database) {
    records = parameters.project && !parameters.all ? with_own_first(database, filter, *parameters.project)
                                                    : database.runs(filter);
    total = database.count(filter);
  });
  json::array runs;
  for (const RunRecord& stored : records) {
    const RunRecord& record = request.backend.runs.freshest(stored);
    if (!filter.state || record.state == filter.state) runs.push_back(control::to_public(record));
  }
  co_return json::object{{"runs", std::move(runs)}, {"older", total - std::ssize(records)}};
}

}  // namespace engine
