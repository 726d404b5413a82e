#include "cli/display/leaderboard.hpp"

#include <set>

#include "cli/verb.hpp"
#include "client/describe.hpp"
#include "run/units.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

std::string figure_cell(std::string_view name, const json::value& value) {
  if (!value.is_number()) return "";
  return name == "peak_memory" ? human(Bytes(static_cast<uint64_t>(number_of(value))))
         : name == "seconds"   ? human(Seconds(number_of(value)))
                               : metric_text(value);
}

/// Enough to tell their scores apart, within reason.
int digits_for(const json::array& points) {
  const auto distinct = [&](int digits) {
    std::set<std::string> texts;
    for (const auto& point : points) texts.insert(score_text(member(point, "mean"), digits));
    return texts.size();
  };
  constexpr int most = 7;
  int digits = 4;
  while (distinct(digits) < distinct(most)) ++digits;
  return digits;
}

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

std::string mean_text(const json::value& point, int digits) {
  if (!member(point, "mean").is_number()) return "";
  const std::string mean = score_text(member(point, "mean"), digits);
  return integer_at(point, "scored") > 1 ? fmt("{} ± {}", mean, score_text(member(point, "std"), digits)) : mean;
}

void print_points(const json::value& sweep, const json::value& points) {
  const json::array& objectives = member(sweep, "objectives").as_array();
  Row headings{"#"};
  for (const auto& objective : objectives) headings.push_back(goal_text(objective));
  const auto is_objective = [&](std::string_view name) {
    return std::ranges::any_of(objectives,
                               [&](const json::value& objective) { return text_at(objective, "monitor") == name; });
  };
  for (const auto& figure : member(points.at(0), "constrained").as_object()) {
    if (!is_objective(figure.key())) headings.emplace_back(figure.key());
  }
  headings.insert(headings.end(), {"STATE", "EPOCHS", "TRIAL", "RUNS", "PARAMS", "WHY"});
  const int digits = digits_for(points.as_array());
  std::vector<Row> rows;
  for (const auto& point : points.as_array()) {
    const bool is_ranked = member(point, "mean").is_number() && text_at(point, "state") != "violated";
    Row row{is_ranked ? std::to_string(rows.size() + 1) : "", mean_text(point, digits)};
    for (size_t index = 1; index < objectives.size(); ++index)
      row.push_back(figure_cell(text_at(objectives[index], "monitor"), point.at("scores").at(index)));
    for (const auto& [name, value] : member(point, "constrained").as_object()) {
      if (!is_objective(name)) row.push_back(figure_cell(name, value));
    }
    row.insert(row.end(),
               {text_at(point, "state") + (member(point, "cut_short") == json::value(true) ? " (cut short)" : ""),
                std::to_string(integer_at(point, "epochs")), std::to_string(integer_at(point, "point")),
                cut_to_width(joined(member(point, "runs")), 30), params_text(member(point, "params")),
                member(point, "mean").is_number() ? "" : cut_to_width(printable(text_at(point, "message")), 80)});
    rows.push_back(std::move(row));
  }
  print_table(headings, rows);
}

void print_noise(const json::value& sweep) {
  const json::value& noise = member(sweep, "noise");
  if (member(noise, "within") != json::value(true)) return;
  const bool has_repeats = text_at(noise, "from") == "repeats";
  if (number_of(noise.at("gap")) == 0) {
    print_line(
        fmt("\nThe winner ties with run{} {}. If all trials score the same, check that the script uses its parameters.",
            has_repeats ? "s" : "", joined(noise.at("runner_up").at("runs"))));
    return;
  }
  print_line(
      fmt("\nThe winner is within the noise of the runner-up, run{} {}: it leads by {:.2g}, and {} can make {:.2g}. {}",
          has_repeats ? "s" : "", joined(noise.at("runner_up").at("runs")), number_of(noise.at("gap")),
          has_repeats ? "the choice of seeds" : "the jitter between epochs", number_of(noise.at("margin")),
          has_repeats ? "More repeats may tell them apart." : "A sweep of the two with repeats may tell them apart."));
}

void print_sweep(const json::value& sweep) {
  std::vector<std::string> counts;
  int64_t points = 0;
  for (const auto& [standing, count] : member(sweep, "points").as_object()) {
    counts.push_back(fmt("{} {}", count.as_int64(), std::string_view(standing)));
    points += count.as_int64();
  }
  const int64_t budget = integer_at(member(sweep, "settings"), "epochs");
  print_line(fmt("{}\n{}{}, by {}{}{}.", run_sentence(sweep), trials_text(sweep),
                 budget > 0 ? fmt(" in {} of {} epochs", integer_at(sweep, "epochs_spent"), budget) : "",
                 text_at(member(sweep, "settings"), "method"), counts.empty() ? "" : ": ", join(counts, ", ")));
  if (const json::value& tags = member(sweep, "tags"); !tags.as_array().empty())
    print_line(fmt("Tags: {}.", printable(joined(tags))));
  if (const std::string note = text_at(sweep, "note"); !note.empty()) print_line("Note: " + note);
  if (integer_at(sweep, "disk") > 0) print_line(fmt("Its trials take {} of disk.", bytes_text(member(sweep, "disk"))));
  if (const json::value& limits = member(sweep, "constraints"); !limits.as_array().empty())
    print_line(fmt("Constraints: {}.", printable(joined(limits))));
  if (const auto* front = member(sweep, "front").if_array(); front != nullptr && !front->empty()) {
    print_line("\nThe Pareto front:");
    print_points(sweep, *front);
    print_line("\nAll, by the first objective:");
  } else {
    print_line("");
  }

  const json::array& leaderboard = member(sweep, "leaderboard").as_array();
  if (!leaderboard.empty()) print_points(sweep, leaderboard);
  if (points > std::ssize(leaderboard))
    print_line(
        fmt("and {} more: `engine show {} --all` lists them.", points - std::ssize(leaderboard), text_at(sweep, "id")));
  print_noise(sweep);
  print_importance(sweep);
}

}  // namespace engine::cli
