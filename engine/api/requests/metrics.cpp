#include "api/request.hpp"
#include "store/curves.hpp"

namespace engine {

Task<json::value> handle_metrics(Request& request) {
  const int64_t after = request.count("after", 0, 0);
  const int64_t limit = request.count("limit", Request::unbounded, 1);
  const bool by_step = member(request.body, "steps") == json::value(true);
  const RunId id = co_await request.one_run();
  json::array rows;
  co_await request.backend.storage.read([&](Database& database) {
    const auto add = [&](const auto& records) {
      for (const auto& record : records) rows.push_back(control::to_public(record));
    };
    by_step ? add(curves::steps_after(database.sqlite(), id, after, limit))
            : add(curves::epochs_after(database.sqlite(), id, after, limit));
  });
  co_return rows;
}

}  // namespace engine
