#include "api/request.hpp"
#include "store/finding.hpp"

namespace engine {

Task<json::value> handle_sweeps(Request& request) {
  const int64_t offset = request.count("offset", 0, 0);
  const int64_t limit = request.count("limit", 100, 0, 500);
  std::vector<std::pair<SweepRecord, int64_t>> found;
  int64_t total = 0;
  co_await request.backend.storage.read([&](Database& database) {
    for (const SweepRecord& sweep : finding::sweeps(database.sqlite(), offset, limit))
      found.emplace_back(sweep, sweep.points_made - finding::points_under_way(database.sqlite(), sweep.id));
    total = finding::count_sweeps(database.sqlite());
  });
  json::array sweeps;
  for (const auto& [stored, ended] : found)
    sweeps.emplace_back(control::to_public(request.backend.sweeps.freshest(stored))).at("trials").as_object()["ended"] =
        ended;
  co_return json::object{{"sweeps", std::move(sweeps)}, {"total", total}};
}

}  // namespace engine
