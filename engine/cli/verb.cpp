#include "cli/verb.hpp"

#include "client/describe.hpp"
#include "run/state.hpp"
#include "text/format.hpp"

namespace engine::cli {

int status_of(const json::value& report) {
  bool failed = false;
  bool stopped = false;
  const auto count = [&](const json::value& waited_for) {
    // One that cannot start counts as what holds it back does.
    const std::string state = text_at(waited_for, member(waited_for, "blocked").is_string() ? "blocked" : "state");
    failed = failed || state == "failed" || (state == "pruned" && member(waited_for, "blocked").is_string());
    stopped = stopped || state == "stopped" || state == "paused";
  };
  std::map<std::string, bool> has_feasible_point;
  for (const auto& sweep : report.at("sweeps").as_array()) {
    count(sweep);
    has_feasible_point[text_at(sweep, "id")] = text_at(sweep, "state") != "completed";
  }
  for (const auto& run : report.at("runs").as_array()) {
    const auto sweep = has_feasible_point.find(text_at(run, "sweep"));
    if (sweep == has_feasible_point.end()) {
      count(run);
    } else if (text_at(run, "state") != "failed" || !is_the_points_fault(AnyReason(text_at(run, "reason")))) {
      sweep->second = true;
      failed = failed || text_at(run, "state") == "failed";
    }
  }
  if (failed || std::ranges::any_of(has_feasible_point, [](const auto& entry) { return !entry.second; }))
    return failure;
  return stopped ? stopped_by_hand : success;
}

int status_of_stopping(const json::value& report) {
  int status = success;
  for (const auto& run : report.at("runs").as_array()) {
    const std::string state = text_at(run, "state");
    if (member(run, "killed") != json::value(true) || (state != "stopped" && state != "paused")) continue;
    print_error(fmt("run {} took too long to leave and was killed, so what it had not saved is lost.", run_title(run)));
    status = failure;
  }
  return status;
}

std::vector<Verb> all_verbs() {
  return {run_verb(),        rerun_verb(),   check_verb(),   evaluate_verb(), predict_verb(), stop_verb(),
          early_stop_verb(), pause_verb(),   resume_verb(),  set_verb(),      send_verb(),    wait_verb(),
          ls_verb(),         show_verb(),    metrics_verb(), best_verb(),     diff_verb(),    logs_verb(),
          top_verb(),        ui_verb(),      export_verb(),  import_verb(),   clean_verb(),   rm_verb(),
          devices_verb(),    memory_verb(),  plugins_verb(), new_verb(),      debug_verb(),   completion_verb(),
          serve_verb(),      shutdown_verb()};
}

}  // namespace engine::cli
