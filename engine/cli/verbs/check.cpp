#include "cli/submission/experiments.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int check(const Arguments& arguments) {
  json::object request = read_experiments(arguments);
  Client client;
  client.on_event = show_check_notice;
  const json::value files = client.call("check", std::move(request));
  if (arguments.wants_json()) {
    print_json(files);
    return success;
  }
  std::vector<Row> rows;
  for (const auto& file : files.as_array()) {
    const auto runs = static_cast<size_t>(integer_at(file, "runs"));
    const std::string sweep = runs > 0 ? "a sweep of " + count_of(runs, "run") : "a sweep, until its budget is spent";
    const std::string memory = bytes_text(member(file, "memory"));
    rows.push_back({text_at(file, "file"), text_at(file, "name"), text_at(file, "kind") == "sweep" ? sweep : "1 run",
                    joined(member(file, "devices")), memory.empty() ? "to be measured" : memory, goal_text(file)});
  }
  print_table({"FILE", "NAME", "WOULD MAKE", "ON", "MEMORY", "BEST IS"}, rows);
  for (const auto& file : files.as_array()) {
    if (member(file, "command").is_null()) continue;
    std::vector<std::string> words;
    for (const auto& word : member(file, "command").as_array()) words.push_back(shell_quoted(text_of(word)));
    print_line(fmt("\n{}{} runs:\n  {}", text_at(file, "kind") == "sweep" ? "The first trial of " : "",
                   text_at(file, "file"), printable(join(words, " "))));
  }
  return success;
}

}  // namespace

Verb check_verb() { return {"check", "Check files, and say what would run where", experiment_options(), check}; }

}  // namespace engine::cli
