#include <ctime>

#include "cli/display/leaderboard.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

std::string local_time(const json::value& unix_time) {
  if (!unix_time.is_number()) return "";
  const auto seconds = static_cast<std::time_t>(number_of(unix_time));
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", ::localtime_r(&seconds, &parts))};
}

std::string memory_text(const json::value& memory) {
  std::vector<std::string> parts;
  for (const char* figure : {"measured", "reserved", "peak"}) {
    if (!member(memory, figure).is_null()) parts.push_back(fmt("{} {}", figure, bytes_text(member(memory, figure))));
  }
  return join(parts, ", ");
}

std::string compute_text(const json::value& compute) {
  std::vector<std::string> parts;
  if (const auto& cores = member(compute, "cores"); !cores.is_null())
    parts.push_back(fmt("{:.2f} cores", number_of(cores)));
  if (const auto& card = member(compute, "card"); !card.is_null())
    parts.push_back(fmt("{:.0f}% of its GPU", 100 * number_of(card)));
  return join(parts, ", ");
}

std::string without_lead(const std::string& metrics) { return metrics.empty() ? "" : metrics.substr(3); }

std::string abilities_text(const json::value& attached) {
  if (attached.is_null()) return "";
  const auto can = [&](const char* ability) { return member(attached, ability) == json::value(true); };
  std::vector<std::string> abilities{"stop"};
  if (can("finishes_early")) abilities.emplace_back("stop early and run the rest of its script");
  if (can("takes_rate")) abilities.emplace_back("set optimizer.learning_rate");
  if (can("keeps_weights")) abilities.emplace_back("keep its best weights");
  if (can("resumes")) abilities.emplace_back("pause and resume");
  if (can("resumes") && can("resumes_exactly")) abilities.emplace_back("be pre-empted");
  return join(abilities, ", ") + (can("resumes") ? "" : "; it cannot pause");
}

/// As many as a line or two hold.
std::string settings_text(const json::value& settings) {
  constexpr size_t most = 12;
  std::vector<std::string> parts;
  for (const auto& [name, value] : settings.is_object() ? settings.get_object() : json::object())
    parts.push_back(fmt("{}={}", std::string_view(name), dump_json(value).substr(0, 60)));
  if (parts.size() <= most) return join(parts, " ");
  return fmt("{} and {} more, in --json", join({parts.begin(), parts.begin() + most}, " "), parts.size() - most);
}

void add_provenance(std::vector<Row>& rows, const json::value& provenance) {
  const json::value& git = member(provenance, "git");
  rows.push_back({"file", text_at(provenance, "file")});
  if (!git.is_null())
    rows.push_back(
        {"git", text_at(git, "commit") + (member(git, "dirty") == json::value(true) ? ", dirty" : ", clean")});
  if (const json::value& code = member(provenance, "code"); member(code, "hash").is_string()) {
    const std::string archive = text_at(code, "archive");
    rows.push_back({"code", fmt("{} {}, {}", text_at(code, "hash").substr(0, 12),
                                count_of(static_cast<size_t>(integer_at(code, "files")), "file"),
                                archive.empty() ? "run in place" : "frozen in " + archive)});
  }
  const json::value& python = member(provenance, "python");
  if (const auto* packages = member(python, "packages").if_object()) {
    rows.push_back({"python", fmt("{} {}, with {}", text_at(python, "version"), text_at(python, "executable"),
                                  count_of(packages->size(), "package"))});
  }
  rows.push_back({"runtime", text_at(provenance, "runtime")});
  for (const char* kind : {"plugins", "inputs"}) {
    std::string heading = kind;
    const json::value& hashes = member(provenance, kind);
    if (!hashes.is_object()) continue;
    for (const auto& [name, hash] : hashes.get_object())
      rows.push_back({std::exchange(heading, ""), fmt("{} {}", text_of(hash).substr(0, 12), std::string_view(name))});
  }
}

void show_run(const json::value& run) {
  const json::value& memory = member(run, "memory");
  const json::value& best = member(run, "best");
  const std::map<std::string, std::string> enforcement{
      {"allocator", "a hard cap in the allocator, and sampling"},
      {"sampling", "sampling only"},
      {"cap", "a cap on PyTorch's allocator while it shares its card, and sampling"},
      {"", ""}};
  std::vector<Row> rows{
      {"progress", fmt("epoch {}, step {}, {}, {}", epoch_text(integer_at(run, "epoch"), run), integer_at(run, "step"),
                       human(Seconds(number_of(member(run, "seconds")))),
                       count_of(static_cast<size_t>(integer_at(run, "attempts")), "attempt"))},
      {"warning", text_at(run, "warning")},
      {"sweep", text_at(run, "sweep")},
      {"params", trial_text(run)},
      {"tags", joined(member(run, "tags"))},
      {"note", text_at(run, "note")},
      {"after", joined(member(run, "after"))},
      {"rerun of", text_at(member(run, "provenance"), "rerun_of")},
      {"script started", text_at(run, "program_start")},
      {"attached", text_at(member(run, "attached"), "what")},
      {"it can", abilities_text(member(run, "attached"))},
      {"settings", settings_text(member(run, "settings"))},
      {"last", without_lead(metrics_text(member(run, "metrics")))},
      {"best", best.is_null() ? ""
                              : fmt("epoch {}, with the {}{}", integer_at(best, "epoch"), goal_text(run),
                                    metrics_text(member(best, "metrics")))},
      {"weights", member(run, "weights_epoch").is_null() ? "" : fmt("from epoch {}", integer_at(run, "weights_epoch"))},
      {"devices", joined(member(run, "devices")) +
                      (member(memory, "has_left_card") == json::value(true) ? ", which it does not use" : "")},
      {"pid", member(run, "pid").is_null() ? "" : dump_json(member(run, "pid"))},
      {"Slurm job", text_at(member(run, "slurm"), "job")},
      {"memory", memory_text(memory)},
      {"host memory", memory_text(member(memory, "host"))},
      {"enforced by", enforcement.at(text_at(memory, "enforcement"))},
      {"compute", compute_text(member(run, "compute"))},
      {"folder", text_at(run, "dir")},
      {"disk", bytes_text(member(run, "disk")) + (member(run, "cleaned") == json::value(true) ? ", cleaned" : "")},
      {"work folder", text_at(run, "workdir")}};
  add_provenance(rows, member(run, "provenance"));
  std::erase_if(rows, [](const Row& row) { return row.back().empty(); });
  print_line(run_sentence(run) + "\n");
  print_table({}, rows, "  ");

  rows.clear();
  for (const auto& event : member(run, "events").as_array()) {
    const std::string message = text_at(event, "message");
    rows.push_back({local_time(member(event, "time")), fmt("step {}", integer_at(event, "step")),
                    text_at(event, "kind"), message.substr(0, message.find('\n'))});
  }
  print_line("");
  print_table({}, rows, "  ");
}

int show(const Arguments& arguments) {
  json::object request{{"targets", arguments.list("RUN")}, {"disk", true}};
  if (!arguments.wants_json()) request["top"] = arguments.has("--all") ? INT64_MAX : 20;
  const json::value found = Client().call("show", std::move(request));
  if (arguments.wants_json()) {
    print_json(found);
  } else if (member(found, "id").is_string()) {
    print_sweep(found);
  } else {
    show_run(found);
  }
  return success;
}

}  // namespace

Verb show_verb() {
  return {"show",
          "Show a run and what happened to it, or a sweep's leaderboard",
          {one_run(), {"--all", "Every point of a sweep, and not only the best 20"}},
          show};
}

}  // namespace engine::cli
