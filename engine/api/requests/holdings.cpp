#include "store/holdings.hpp"

#include "api/request.hpp"

namespace engine {
namespace {

struct HoldingsParameters {
  double since = 0;
};
BOOST_DESCRIBE_STRUCT(HoldingsParameters, (), (since))

}  // namespace

Task<json::value> handle_holdings(Request& request) {
  auto parameters = request.as<HoldingsParameters>();
  const int64_t limit = request.count("limit", 2000, 1, 5000);
  std::optional<RunId> run;
  if (request.body.contains("targets")) run = co_await request.one_run();
  json::array found;
  co_await request.backend.storage.read(
      [&](Database& database) { found = holdings::latest(database.sqlite(), run, parameters.since, limit); });
  const auto& active = request.backend.runs.active();
  for (json::value& holding : found) {
    const auto holder = active.find(decoded<RunId>(holding.at("run")));
    if (holding.at("to").is_null() && holder != active.end())
      holding.at("used") = holder->second->record.memory.peak.device.count();
  }
  co_return found;
}

}  // namespace engine
