#include "api/request.hpp"
#include "operations/profiling.hpp"
#include "run/error.hpp"
#include "submission/frozen_files.hpp"
#include "submission/kept_weights.hpp"

namespace engine {
namespace {

struct MemoryParameters {
  std::vector<Document> experiments;
};
BOOST_DESCRIBE_STRUCT(MemoryParameters, (), (experiments))

}  // namespace

Task<json::value> handle_memory(Request& request) {
  auto parameters = request.as<MemoryParameters>();
  Backend& backend = request.backend;
  if (parameters.experiments.size() != 1) throw UsageError("this takes one experiment.");
  Document& document = parameters.experiments.front();
  document.tree["runs_dir"] = backend.probes_folder.string();
  CheckedFile file = co_await backend.checker.check_file(document, request.caller(), request.notifier(), Purpose::run);
  std::set<fs::path> frozen;
  add_frozen_files(file.spec.submitter, frozen);
  co_await backend.monitor.sample_all();
  const Profiling profiling{
      backend.loop,       backend.runs,          backend.ledger, backend.probes_folder, request.caller().environment,
      request.notifier(), request.is_abandoned()};
  json::value result = co_await profile(profiling, std::move(file));
  co_await release_kept(backend.loop, backend.storage, frozen);
  co_return result;
}

}  // namespace engine
