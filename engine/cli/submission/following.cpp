#include "cli/submission/following.hpp"

#include <csignal>

#include "cli/display/leaderboard.hpp"
#include "cli/display/progress.hpp"
#include "cli/submission/experiments.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

constexpr Seconds frame{0.1};

volatile std::sig_atomic_t interrupts = 0;

extern "C" void on_interrupt(int) { interrupts = interrupts + 1; }

json::array targets_of(const json::value& submitted) {
  json::array targets = submitted.at("sweeps").as_array();
  for (const auto& id : submitted.at("runs").as_array()) targets.emplace_back(dump_json(id));
  return targets;
}

json::value submit(Client& client, const std::string& operation, json::object request) {
  const int64_t submission = client.send(operation, std::move(request));
  // One more wait after Ctrl-C: if the runs have just been accepted, they have to be stopped.
  for (bool last_wait = false; !last_wait;) {
    last_wait = interrupts > 0;
    if (auto submitted = client.result(submission, last_wait ? 5 * frame : frame)) {
      if (const auto* skipped = member(*submitted, "skipped").if_array()) {
        for (const auto& file : *skipped)
          print_line(fmt("Skipped {}, which has completed before.", text_of(file)), stderr);
      }
      return *submitted;
    }
  }
  throw std::runtime_error("interrupted while checking. Nothing was submitted.");
}

json::value follow(Client& client, Progress& progress, const json::array& targets) {
  const int64_t waiting = client.send("wait", {{"targets", targets}});
  for (int answered = 0;; progress.redraw()) {
    if (const int pressed = interrupts; pressed > answered) {
      answered = pressed;
      progress.say(pressed == 1 ? "Stopping, and saving. Press Ctrl-C again to kill." : "Killing.");
      client.send("stop", {{"targets", targets}, {"force", pressed > 1}});
    }
    if (auto report = client.result(waiting, frame)) return std::move(*report);
  }
}

}  // namespace

void print_results(Client& client, const json::value& report) {
  json::array single_runs;
  for (const auto& one : report.at("runs").as_array()) {
    if (member(one, "sweep").is_null()) single_runs.push_back(one);
  }
  if (!single_runs.empty()) {
    print_line("");
    print_runs(single_runs);
  }
  for (const auto& sweep : report.at("sweeps").as_array()) {
    print_line("");
    print_sweep(client.call("show", {{"targets", json::array{sweep.at("id")}}, {"top", 10}}));
  }
}

int submit_and_follow(const std::string& operation, json::object request, const Arguments& arguments,
                      PrintResults print) {
  const bool detaches = arguments.has("--detach");
  Client client;
  std::vector<json::value> early_events;
  std::set<std::string> said_by_check;
  client.on_event = [&](const json::value& event) {
    if (show_check_notice(event)) {
      said_by_check.insert(text_at(event, "message"));
    } else {
      early_events.push_back(event);
    }
  };
  if (!detaches) client.send("subscribe", {});
  std::signal(SIGINT, on_interrupt);
  const json::value submitted = submit(client, operation, std::move(request));
  const json::array targets = targets_of(submitted);

  if (detaches || targets.empty()) {
    if (arguments.wants_json()) {
      print_json(detaches ? submitted : json::array());
    } else if (!targets.empty()) {
      print_line(fmt("Submitted {}. `engine ls` shows how they stand.", joined(targets)));
    }
    return success;
  }

  using enum Progress::Style;
  const auto on_terminal = targets.size() == 1 && submitted.at("sweeps").as_array().empty() ? keras : line_a_run;
  json::value report;
  {
    Progress progress(submitted, is_interactive() && !arguments.wants_json() ? on_terminal : plain,
                      arguments.wants_json() ? stderr : stdout);
    client.on_event = [&](const json::value& event) {
      // Each run repeats its data's warnings, for its own record.
      if (!said_by_check.contains("warning: " + text_at(event, "message"))) progress.on_event(event);
    };
    for (const auto& event : early_events) client.on_event(event);
    report = follow(client, progress, targets);
  }
  client.on_event = nullptr;
  if (arguments.wants_json()) {
    print_json(report.at("runs"));
  } else if (print != nullptr) {
    print(client, report);
  }
  return status_of(report);
}

}  // namespace engine::cli
