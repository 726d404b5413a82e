#include "api/request.hpp"

namespace engine {

Task<json::value> handle_clean(Request& request) {
  CleanOrder order{.is_dry_run = member(request.body, "dry_run") == json::value(true), .caller = request.caller()};
  if (request.body.contains("keep_best")) order.keep_best = request.count("keep_best", 0, 0);
  Targets targets;
  if (request.body.contains("targets") && !request.body.at("targets").as_array().empty())
    targets = co_await request.targets(Naming::only);
  const Cleaned cleaned = co_await request.backend.cleaning.clean(targets, order);
  co_return encode(cleaned);
}

}  // namespace engine
