#include <boost/scope/defer.hpp>

#include "api/request.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

struct Operation {
  std::string_view name;
  Task<json::value> (*handler)(Request&);
  /// It acts on config.toml, and so is refused while that is wrong. Stopping and looking always work.
  bool needs_config;
  bool awaits_commit;
};

constexpr auto operations = std::to_array<Operation>({
    {"check", handle_check, true, false},
    {"submit", handle_submit, true, true},
    {"evaluate", handle_evaluate, true, true},
    {"predict", handle_predict, true, true},
    {"rerun", handle_rerun, true, true},
    {"import", handle_import, true, true},
    {"stop", handle_stop, false, true},
    {"pause", handle_pause, false, true},
    {"early-stop", handle_early_stop, false, true},
    {"wait", handle_wait, false, true},
    {"shutdown", handle_shutdown, false, true},
    {"resume", handle_resume, true, true},
    {"set", handle_set, false, true},
    {"send", handle_send, false, false},
    {"ls", handle_ls, false, false},
    {"show", handle_show, false, false},
    {"metrics", handle_metrics, false, false},
    {"best", handle_best, false, false},
    {"find", handle_find, false, false},
    {"sweeps", handle_sweeps, false, false},
    {"curves", handle_curves, false, false},
    {"holdings", handle_holdings, false, false},
    {"rm", handle_rm, false, true},
    {"clean", handle_clean, false, true},
    {"memory", handle_memory, true, true},
    {"devices", handle_devices, true, true},
    {"plugins", handle_plugins, false, false},
    {"subscribe", handle_subscribe, false, false},
});

}  // namespace

Task<json::value> handle(Request& request) {
  const std::string name = text_of(member(request.body, "op"));
  const auto* operation = std::ranges::find(operations, name, &Operation::name);
  if (operation == operations.end()) {
    std::vector<std::string> names;
    names.reserve(operations.size());
    for (const Operation& known : operations) names.emplace_back(known.name);
    throw UsageError(fmt("there is no operation '{}'.{}", name, suggest(name, names)));
  }
  if (operation->needs_config) request.backend.reload_config();
  if (operation->needs_config && operation->awaits_commit) {
    // No new work is taken that is known not to be recordable.
    co_await request.backend.storage.until_committed();
    co_await request.backend.storage.read([](const Database& database) { database.require_sound(); });
  }
  const int keeps_copies = operation->needs_config || name == "set" || name == "plugins" ? 1 : 0;
  request.backend.submissions.in_preparation += keeps_copies;
  const boost::scope::defer_guard prepared([&] { request.backend.submissions.in_preparation -= keeps_copies; });
  json::value result = co_await operation->handler(request);
  // Its user may copy the runs' folders next.
  if (operation->awaits_commit) co_await request.backend.record_files.flush();
  try {
    if (operation->awaits_commit) co_await request.backend.storage.until_committed();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt("it is done, but is not on disk{}. {}",
                                 request.then_close ? "" : "; the supervisor keeps trying", error.what()));
  }
  co_return result;
}

}  // namespace engine
