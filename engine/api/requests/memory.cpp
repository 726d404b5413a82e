#include "api/request.hpp"
#include "operations/profiling.hpp"
#include "run/error.hpp"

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
  CheckedFile file =
      co_await backend.checker.check_file(parameters.experiments.front(), request.caller(), request.notifier());
  co_await backend.monitor.sample_all();
  const Profiling profiling{
      backend.loop,       backend.runs,          backend.ledger, backend.probes_folder, request.caller().environment,
      request.notifier(), request.is_abandoned()};
  co_return co_await profile(profiling, std::move(file));
}

}  // namespace engine
