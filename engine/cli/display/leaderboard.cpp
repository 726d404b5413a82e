#include "cli/display/leaderboard.hpp"

#include "cli/verb.hpp"
#include "client/describe.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

void print_importance(const json::value& sweep) {
  const json::object& shares = member(sweep, "importance").as_object();
  if (shares.size() < 2) return;
  std::vector<Row> rows;
  for (const auto& [key, share] : shares)
    rows.push_back({std::string(key), fmt("{:3.0f}%", 100 * number_of(share)), share_bar(number_of(share))});
  const auto reports = static_cast<size_t>(integer_at(sweep, "importance_reports"));
  print_line(reports == 0
                 ? "\nWhat mattered:"
                 : fmt("\nWhat mattered after {} of {}, which pruned points had too:", count_of(reports, "report"),
                       printable(text_at(sweep, "monitor"))));
  print_table({}, rows, "  ");
}

}  // namespace

std::string score_text(const json::value& point) {
  if (!member(point, "mean").is_number()) return "";
  const std::string mean = metric_text(member(point, "mean"));
  return member(point, "runs").as_array().size() > 1 ? fmt("{} ± {}", mean, metric_text(member(point, "std"))) : mean;
}

void print_sweep(const json::value& sweep) {
  std::vector<std::string> counts;
  int64_t points = 0;
  for (const auto& [standing, count] : member(sweep, "points").as_object()) {
    counts.push_back(fmt("{} {}", count.as_int64(), std::string_view(standing)));
    points += count.as_int64();
  }
  print_line(fmt("{}\n{}, by {}{}{}.\n", run_sentence(sweep), trials_text(sweep),
                 text_at(member(sweep, "settings"), "method"), counts.empty() ? "" : ": ", join(counts, ", ")));

  std::vector<Row> rows;
  for (const auto& point : member(sweep, "leaderboard").as_array()) {
    const bool is_scored = member(point, "mean").is_number();
    rows.push_back({is_scored ? std::to_string(rows.size() + 1) : "", score_text(point), text_at(point, "state"),
                    std::to_string(integer_at(point, "epochs")), cut_to_width(joined(member(point, "runs")), 30),
                    params_text(member(point, "params"))});
  }
  if (!rows.empty()) print_table({"#", goal_text(sweep), "STATE", "EPOCHS", "RUNS", "PARAMS"}, rows);
  if (points > std::ssize(rows))
    print_line(fmt("and {} more: `engine show {} --all` lists them.", points - std::ssize(rows), text_at(sweep, "id")));
  print_importance(sweep);
}

}  // namespace engine::cli
