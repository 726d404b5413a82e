#include "store/curves.hpp"

#include "api/request.hpp"

namespace engine {

Task<json::value> handle_curves(Request& request) {
  const bool by_step = member(request.body, "steps") == json::value(true);
  const int64_t first = by_step ? 0 : 1;
  const int64_t from = request.count("from", first, first);
  const int64_t to = request.count("to", Request::unbounded, 1);
  const int64_t buckets = request.count("buckets", 400, 1, 2000);
  const RunId id = co_await request.one_run();
  json::object found;
  co_await request.backend.storage.read([&](Database& database) {
    found = (by_step ? curves::thinned_by_step : curves::thinned)(database.sqlite(), id, from, to, buckets);
    if (!by_step && member(request.body, "seconds") == json::value(true))
      curves::add_times(database.sqlite(), id, found);
  });
  co_return found;
}

}  // namespace engine
