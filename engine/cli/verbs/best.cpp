#include "cli/display/leaderboard.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "experiment/toml_writer.hpp"
#include "os/files.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

void write_winner(const json::value& winner, const fs::path& file) {
  if (fs::exists(file))
    throw std::runtime_error(fmt("{} exists. Remove it, or give --out another name.", file.string()));
  json::object experiment = winner.at("experiment").as_object();
  if (integer_at(winner, "repeats") > 1) {
    experiment["sweep"] = {
        {"repeats", winner.at("repeats")}, {"monitor", winner.at("monitor")}, {"mode", winner.at("mode")}};
  }
  write_atomically(file, to_toml(experiment));
}

int best(const Arguments& arguments) {
  json::value winner = Client().call("best", {{"targets", arguments.list("SWEEP")}});
  if (arguments.has("--out")) {
    const fs::path file = fs::absolute(arguments.one("--out"));
    write_winner(winner, file);
    winner.as_object()["file"] = file.string();
  }
  if (arguments.wants_json()) {
    print_json(winner);
    return success;
  }
  if (winner.as_object().contains("front")) {
    print_line(fmt("{}: the Pareto front. No trial is better than one of these in every objective.\n",
                   text_at(winner, "sweep")));
    print_points(winner, winner.at("front"));
    print_line(fmt("\nTo run the first again: engine run {}", shell_quoted(text_at(winner, "file"))));
    return success;
  }
  const bool is_one = winner.at("runs").as_array().size() == 1;
  print_line(fmt("{}: {} {}, in run{} {} at epoch{} {}.\n", text_at(winner, "sweep"), goal_text(winner),
                 mean_text(winner), is_one ? "" : "s", joined(winner.at("runs")), is_one ? "" : "s",
                 joined(winner.at("best_epochs"))));
  for (const auto& [key, value] : winner.at("params").as_object())
    print_line(fmt("  {} = {}", std::string_view(key), inline_toml(value)));
  if (member(winner, "cut_short") == json::value(true))
    print_line(fmt("\nThe end of the sweep cut it short at epoch {}. Run again, it trains to its end.",
                   integer_at(winner, "epochs")));
  print_noise(winner);
  print_line(fmt("\nTo run it again: engine run {}", shell_quoted(text_at(winner, "file"))));
  print_line(fmt("On the code that it had: engine rerun {}", dump_json(winner.at("runs").at(0))));
  return success;
}

}  // namespace

Verb best_verb() {
  return {"best",
          "Give a sweep's winner or Pareto front, and an experiment file that runs it again",
          {{"SWEEP", "A sweep's id such as s3, or its name", Option::one, "", true},
           {"--out", "Write that file here, with the sweep's repeats", Option::one, "FILE"}},
          best};
}

}  // namespace engine::cli
