#include "api/request.hpp"

namespace engine {
namespace {

struct LsParameters {
  bool all = false;
  std::optional<State> state;
  std::optional<std::string> tag;
};
BOOST_DESCRIBE_STRUCT(LsParameters, (), (all, state, tag))

constexpr int64_t latest_ended = 20;

}  // namespace

Task<json::value> handle_ls(Request& request) {
  auto parameters = request.as<LsParameters>();
  const RunFilter filter{parameters.state, parameters.tag, parameters.all ? -1 : latest_ended};
  std::vector<RunRecord> records;
  int64_t total = 0;
  co_await request.backend.storage.read([&](Database& database) {
    records = database.runs(filter);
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
