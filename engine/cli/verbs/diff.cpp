#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/comparison.hpp"
#include "client/describe.hpp"
#include "client/paging.hpp"
#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

constexpr size_t hash_length = 64;

/// A sweep stands for its winner.
json::value run_named(Client& client, const std::string& name) {
  json::value found = client.call("show", {{"targets", json::array{name}}, {"top", 0}});
  if (!member(found, "id").is_string()) return found;
  const json::value winner = client.call("best", {{"targets", as_target(found.at("id"))}});
  return client.call("show", {{"targets", as_target(winner.at("runs").at(0))}});
}

/// With as many digits as tell it from `other`.
std::string cell_of(const json::value& value, const json::value& other) {
  if (value.is_null()) return "-";
  if (value.is_double()) {
    const auto brief = [](const json::value& number) { return fmt("{:.6g}", number_of(number)); };
    return brief(value) == brief(other) ? exact_number(value.get_double()) : brief(value);
  }
  const std::string text = value.is_string() ? text_of(value) : inline_toml(value);
  const bool is_hash = text.size() == hash_length && text.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash ? text.substr(0, 12) : text;
}

void print_pairs(const std::string& heading, const json::value& pairs, const Row& titles) {
  std::vector<Row> rows;
  for (const auto& [key, pair] : pairs.as_object())
    rows.push_back({std::string(key), cell_of(pair.at(0), pair.at(1)), cell_of(pair.at(1), pair.at(0))});
  print_line(fmt("{}:{}", heading, rows.empty() ? " the same." : ""));
  if (!rows.empty()) print_table(titles, rows, "  ");
}

void print_code(const json::value& changes) {
  if (changes.is_null() || changes.as_array().empty()) {
    print_line(changes.is_null() ? "Code: it differs, but only a script that does not run in place has its code kept."
                                 : "Code: the same.");
    return;
  }
  print_line("Code:");
  for (const auto& change : changes.as_array()) {
    const std::string patch = text_at(change, "patch");
    print_line(patch.empty() ? fmt("{}: {}, and empty", text_at(change, "file"), text_at(change, "change"))
                             : patch.substr(0, patch.size() - 1));
  }
}

int diff(const Arguments& arguments) {
  const auto& names = arguments.all("RUN");
  if (names.size() != 2) throw UsageError("name two runs, as in `engine diff 12 15`. A sweep stands for its winner.");
  Client client;
  const json::value one = run_named(client, names.front());
  const json::value other = run_named(client, names.back());
  const json::object found = differences(one, other);
  if (arguments.wants_json()) {
    print_json(found);
    return success;
  }
  const Row titles{"", run_title(one), run_title(other)};
  print_pairs("Settings", found.at("settings"), titles);
  print_pairs("Packages, plugins and data", found.at("packages"), titles);
  print_pairs("Results", found.at("results"), titles);
  if (!member(member(one, "provenance"), "code").is_null() || !member(member(other, "provenance"), "code").is_null())
    print_code(found.at("code"));
  return success;
}

}  // namespace

Verb diff_verb() {
  return {"diff",
          "Show what differs between two runs: settings, code, packages and results",
          {{"RUN", "Two runs' ids or names. A sweep stands for its winner", Option::many, "", true}},
          diff};
}

}  // namespace engine::cli
