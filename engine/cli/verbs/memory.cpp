#include "cli/submission/experiments.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

std::string size_or_blank(const json::value& bytes) { return number_of(bytes) > 0 ? bytes_text(bytes) : ""; }

void print_figures(const char* heading, const json::value& figures, double whole) {
  std::vector<Row> rows;
  for (const auto& [name, bytes] : figures.as_object())
    rows.push_back({replace_all(name, "_", " "), bytes_text(bytes), share_bar(number_of(bytes) / whole)});
  if (rows.empty()) return;
  print_line(fmt("\n{}", heading));
  print_table({}, rows, "  ");
}

void print_profile(const json::value& profile) {
  double whole = number_of(profile.at("peak"));
  for (const char* group : {"phases", "kinds"}) {
    for (const auto& figure : profile.at(group).as_object()) whole = std::max(whole, number_of(figure.value()));
  }
  print_figures("Tensors in use, at each phase's peak:", profile.at("phases"), whole);
  print_figures("By kind:", profile.at("kinds"), whole);
  std::vector<Row> rows;
  for (const auto& layer : profile.at("layers").as_array()) {
    rows.push_back({text_at(layer, "name"), size_or_blank(layer.at("parameters")),
                    size_or_blank(layer.at("activations")), size_or_blank(layer.at("peak")),
                    share_bar((number_of(layer.at("parameters")) + number_of(layer.at("activations"))) / whole)});
  }
  if (rows.empty()) return;
  print_line("");
  print_table({"LAYER", "PARAMETERS", "ACTIVATIONS", "PEAK WHILE IT RUNS", ""}, rows, "  ");
}

std::string advice(const json::value& found) {
  const int64_t largest = integer_at(found, "largest_batch_size");
  if (found.at("largest_batch_size").is_null()) return "Its model does not say where its memory goes.";
  if (found.at("peak_recomputing").is_number())
    return fmt("Not even one row fits as it is. With fit.recompute = true, one takes {}.",
               bytes_text(found.at("peak_recomputing")));
  if (largest == 0) return "Not even one row fits. It needs a smaller model, smaller inputs or a larger device.";
  std::string text = fmt("The largest batch that fits is {}{}.", largest,
                         found.at("largest_is_all_rows").as_bool() ? ", which is all the rows" : "");
  if (!found.at("largest_was_run").as_bool()) text += " That is an estimate: its steps were too slow to try.";
  if (!found.at("fits").as_bool()) text += R"( fit.micro_batch_size = "auto" keeps the batch as it is.)";
  return text;
}

int memory(const Arguments& arguments) {
  json::object request = read_experiments(arguments);
  Client client;
  client.on_event = show_check_notice;
  const json::value found = client.call("memory", std::move(request));
  if (arguments.wants_json()) {
    print_json(found);
    return success;
  }
  const json::value& profile = found.at("profile");
  const std::string subject = fmt("{} at batch {}", printable(text_at(found, "name")), integer_at(found, "batch_size"));
  if (found.at("fits").as_bool()) {
    print_line(fmt("{} takes {} of the {} on {}.", subject, bytes_text(found.at("peak")),
                   bytes_text(found.at("capacity")), joined(found.at("devices"))));
  } else {
    const std::string estimate = bytes_text(found.at("peak"));
    print_line(fmt("{} does not fit{}.\n{}", subject, estimate.empty() ? "" : ": it would take about " + estimate,
                   text_at(found, "message")));
    print_line(fmt("\nThe figures are for batch {}{}.", integer_at(profile, "batch_size"),
                   profile.at("is_whole").as_bool() ? "" : ", as far as it got"));
  }
  print_profile(profile);
  print_line("\n" + advice(found));
  return success;
}

}  // namespace

Verb memory_verb() {
  auto options = experiment_options();
  options.front() = {"FILE", "An experiment file", Option::one, "", true};
  return {"memory", "Show where a run's memory goes, and the largest batch that fits", options, memory};
}

}  // namespace engine::cli
