#include "api/request.hpp"
#include "store/curves.hpp"

namespace engine {

Task<json::value> handle_metrics(Request& request) {
  const int64_t after = request.count("after", 0, 0);
  const int64_t limit = request.count("limit", Request::unbounded, 1);
  const RunId id = co_await request.one_run();
  json::array epochs;
  co_await request.backend.storage.read([&](Database& database) {
    for (const EpochRecord& epoch : curves::epochs_after(database.sqlite(), id, after, limit))
      epochs.push_back(control::to_public(epoch));
  });
  co_return epochs;
}

}  // namespace engine
