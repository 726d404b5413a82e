#include <cmath>

#include "cli/submission/following.hpp"
#include "cli/submission/inference.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

/// A sweep's best point may have been run on several seeds.
void print_means(Client& /*client*/, const json::value& report) {
  const json::array& runs = report.at("runs").as_array();
  if (runs.size() < 2 || status_of(report) != success) return;
  const auto count = static_cast<double>(runs.size());
  print_line(fmt("\nMean and standard deviation over {} runs:", runs.size()));
  std::vector<Row> rows;
  for (const auto& name : metric_names(runs.front().at("metrics"))) {
    const auto score = [&](const json::value& run) { return number_of(member(run.at("metrics"), name)); };
    double mean = 0;
    double squares = 0;
    for (const auto& run : runs) mean += score(run) / count;
    for (const auto& run : runs) squares += std::pow(score(run) - mean, 2);
    rows.push_back({name, fmt("{} ± {}", metric_text(mean), metric_text(std::sqrt(squares / (count - 1))))});
  }
  print_table({}, rows, "  ");
}

int evaluate(const Arguments& arguments) {
  return submit_and_follow("evaluate", inference_request(arguments), arguments, print_means);
}

}  // namespace

Verb evaluate_verb() {
  return {"evaluate", "Score weights on test data, and add the test_ metrics to their run",
          inference_options({{"--data", "Data to score, in place of the experiment's test data", Option::one, "PATH"}}),
          evaluate};
}

}  // namespace engine::cli
