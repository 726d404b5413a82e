#include "api/request.hpp"

namespace engine {

Task<json::value> handle_rm(Request& request) {
  const Targets targets = co_await request.targets(Naming::only);
  const json::value removed = co_await request.report(targets);
  std::vector<RunId> ids;
  for (const auto& run : removed.at("runs").as_array()) ids.push_back(decoded<RunId>(run.at("id")));
  // Or a file might appear in a folder as it is deleted.
  co_await request.backend.record_files.flush();
  co_await request.backend.removal.remove(targets.sweeps, ids);
  co_return removed;
}

}  // namespace engine
