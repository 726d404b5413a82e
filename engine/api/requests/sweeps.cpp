#include "api/request.hpp"
#include "store/finding.hpp"

namespace engine {

Task<json::value> handle_sweeps(Request& request) {
  const int64_t offset = request.count("offset", 0, 0);
  const int64_t limit = request.count("limit", 100, 0, 500);
  json::array sweeps;
  int64_t total = 0;
  co_await request.backend.storage.read([&](Database& database) {
    for (const SweepRecord& sweep : finding::sweeps(database.sqlite(), offset, limit))
      sweeps.push_back(control::to_public(sweep));
    total = finding::count_sweeps(database.sqlite());
  });
  co_return json::object{{"sweeps", std::move(sweeps)}, {"total", total}};
}

}  // namespace engine
