#include "client/describe.hpp"

#include <cmath>
#include <set>

#include "client/output.hpp"
#include "experiment/toml_writer.hpp"
#include "run/error.hpp"
#include "run/scorer.hpp"
#include "run/units.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine::client {
namespace {

std::string best_text(const json::value& run) {
  const json::value& best = member(run, "best");
  if (best.is_null()) return "";
  const std::string monitor = text_at(run, "monitor");
  return fmt("{} {} @{}", goal_text(run), score_text(member(member(best, "metrics"), monitor)),
             integer_at(best, "epoch"));
}

/// One figure besides the best, chosen as a person would.
std::string latest_text(const json::value& run) {
  const json::value& metrics = member(run, "metrics");
  for (const char* name : {"test_accuracy", "test_loss", "val_accuracy", "accuracy", "val_loss", "loss"}) {
    if (metrics.as_object().contains(name) && name != text_at(run, "monitor"))
      return fmt("{} {}", name, metric_text(member(metrics, name)));
  }
  return "";
}

/// Such as a model's parameters.
bool is_a_count(double number) { return number >= 1000 && number < 1e9 && number == std::floor(number); }

}  // namespace

std::string memory_text(const json::value& run) {
  const json::value& memory = member(run, "memory");
  // Until it has been measured, it may hold a whole device for a moment.
  const bool holds = text_at(run, "state") == "running" && !member(memory, "measured").is_null();
  return bytes_text(member(memory, holds ? "reserved" : "peak"));
}

int64_t integer_at(const json::value& object, std::string_view key) {
  return member(object, key).is_int64() ? member(object, key).get_int64() : 0;
}
std::string text_at(const json::value& object, std::string_view key) { return text_of(member(object, key)); }

std::string goal_text(const json::value& ranked) {
  const std::string monitor = text_at(ranked, "monitor");
  return monitor.empty() ? "" : fmt("{} {}", superlative(text_at(ranked, "mode")), monitor);
}

std::string metric_text(const json::value& value) {
  const double number = number_of(value);
  if (is_a_count(number)) return fmt("{:.0f}", number);
  const bool is_plain = number == 0 || !std::isfinite(number) || (std::abs(number) >= 1e-3 && std::abs(number) < 1e6);
  return is_plain ? fmt("{:.4f}", number) : fmt("{:.4e}", number);
}

std::string score_text(const json::value& value, int digits) {
  const double size = std::abs(number_of(value));
  if (!std::isfinite(size) || size == 0 || is_a_count(size)) return metric_text(value);
  if (size < 1e-3 || size >= 1e6) return fmt("{:.{}e}", number_of(value), digits);
  const int leading_zeros = size < 0.01 ? 2 : 0;
  return fmt("{:.{}f}", number_of(value), digits + leading_zeros);
}

std::vector<std::string> metric_names(const json::value& metrics) {
  std::vector<std::string> names;
  for (const auto& [name, value] : metrics.as_object()) {
    if (name != "epoch" && name != "step" && name != "seconds") names.emplace_back(name);
  }
  std::ranges::stable_partition(names, [](const std::string& name) { return !name.ends_with("learning_rate"); });
  return names;
}

std::string metrics_text(const json::value& metrics) {
  std::string text;
  for (const auto& name : metric_names(metrics)) text += fmt(" - {}: {}", name, metric_text(member(metrics, name)));
  return text;
}

std::string holder_text(const json::value& holder) {
  std::string owner = text_at(holder, "owner");
  if (text_at(holder, "kind") == "engine") return owner;
  return owner.empty() ? "other programs" : owner + ", outside the engine";
}

std::string utilization_text(const json::value& device) {
  const json::value& utilization = member(device, "utilization");
  return utilization.is_null() ? "" : fmt("{:.0f}%", 100 * number_of(utilization));
}

std::string bytes_text(const json::value& bytes) {
  return bytes.is_number() ? human(Bytes(bytes.to_number<uint64_t>())) : "";
}

std::string params_text(const json::value& params) {
  std::map<std::string, int> endings;
  const auto ending = [](std::string_view key) {
    auto parts = split(key, '.');
    // These say nothing by themselves.
    const bool is_vague =
        parts.size() > 1 && (parts.back() == "type" || parts.back() == "enabled" || parts.back() == "rate");
    return is_vague ? parts[parts.size() - 2] + "." + parts.back() : parts.back();
  };
  for (const auto& [key, value] : params.as_object()) ++endings[ending(key)];
  std::vector<std::string> parts;
  for (const auto& [key, value] : params.as_object()) {
    std::string text = value.is_string() ? text_of(value) : inline_toml(value);
    // A sampled number has seventeen digits.
    if (value.is_double() && text.size() > 10) text = fmt("{:.4g}", value.get_double());
    parts.push_back(fmt("{}={}", endings[ending(key)] == 1 ? ending(key) : std::string(key), text));
  }
  return join(parts, " ");
}

std::string trial_text(const json::value& run) {
  json::object params = member(run, "params").as_object();
  if (!member(run, "seed").is_null()) params["seed"] = member(run, "seed");
  return params_text(params);
}

std::string share_bar(double share) {
  std::string bar;
  for (auto cells = share > 0 ? std::lround(20 * std::min(share, 1.0)) : 0; cells > 0; --cells) bar += "━";
  return bar;
}

std::string joined(const json::value& array) {
  std::vector<std::string> parts;
  for (const auto& item : array.as_array()) parts.push_back(item.is_string() ? text_of(item) : dump_json(item));
  return join(parts, ",");
}

std::optional<double> share_done(const json::value& run) {
  return decoded<std::optional<double>>(member(run, "progress"));
}

std::string time_left(const json::value& run) {
  const double done = share_done(run).value_or(0);
  if (done <= 0 || text_at(run, "state") != "running") return "";
  const double seconds = std::ceil(number_of(member(run, "seconds")) * (1 - done) / done);
  return seconds < 10 ? fmt("{:.0f}s", seconds) : human(Seconds(seconds));
}

std::string epoch_text(int64_t epoch, const json::value& run) {
  const int64_t epochs = integer_at(run, "epochs");
  // A script's next fit may begin before its new plan is known.
  return epochs < unlimited_epochs && epoch <= epochs ? fmt("{}/{}", epoch, epochs) : std::to_string(epoch);
}

std::string trials_text(const json::value& sweep) {
  const json::value& trials = member(sweep, "trials");
  const auto made = static_cast<size_t>(integer_at(trials, "made"));
  const auto planned = static_cast<size_t>(integer_at(trials, "planned"));
  return planned > made ? fmt("{} of {}", made, count_of(planned, "trial")) : count_of(made, "trial");
}

std::string checked_state(const std::string& state) {
  std::vector<std::string> states;
  for (int index = 0; index <= static_cast<int>(State::failed); ++index)
    states.push_back(label(static_cast<State>(index)));
  if (std::ranges::count(states, state) == 0)
    throw UsageError(fmt("there is no state '{}'.{}", state, suggest(state, states)));
  return state;
}

std::string run_title(const json::value& run) {
  const json::value& id = member(run, "id");
  return fmt("{} {}", id.is_string() ? text_of(id) : dump_json(id), printable(text_at(run, "name")));
}

std::string state_text(const json::value& run) {
  const std::string reason = text_at(run, "reason");
  return reason.empty() || reason == "finished" || reason == "pruned" ? text_at(run, "state")
                                                                      : fmt("{} ({})", text_at(run, "state"), reason);
}

std::string run_sentence(const json::value& run) {
  std::string sentence = fmt("{}: {}", run_title(run), state_text(run));
  const std::string state = text_at(run, "state");
  if (state == "running" && !member(run, "devices").is_null()) sentence += " on " + joined(member(run, "devices"));
  const bool trains = text_at(run, "kind") == "fit";
  if (!trains && (state == "stopped" || state == "paused") && integer_at(run, "step") > 0)
    sentence += fmt(" after {} of {} batches", integer_at(run, "step"), integer_at(run, "steps_per_epoch"));
  if (trains && state != "running" && state != "queued" && integer_at(run, "step") > 0) {
    sentence += fmt(" after {} and {}", count_of(static_cast<size_t>(integer_at(run, "epoch")), "epoch"),
                    count_of(static_cast<size_t>(integer_at(run, "step")), "step"));
  }
  return std::string(trim(sentence + ". " + text_at(run, "message")));
}

void print_runs(const json::array& runs) {
  std::vector<Row> rows;
  for (const auto& run : runs) {
    const std::string state = text_at(run, "state");
    std::string message = state == "queued" || state == "failed" || text_at(run, "reason") == "waiting_for_memory"
                              ? text_at(run, "message")
                              : text_at(run, "warning");
    if (message.empty()) message = text_at(run, "note");
    rows.push_back({dump_json(member(run, "id")), cut_to_width(printable(text_at(run, "name")), 30),
                    text_at(run, "sweep"), state_text(run), joined(member(run, "devices")),
                    epoch_text(integer_at(run, "epoch"), run), best_text(run), latest_text(run), memory_text(run),
                    integer_at(run, "attempts") > 0 ? human(Seconds(number_of(member(run, "seconds")))) : "",
                    trial_text(run), cut_to_width(printable(joined(member(run, "tags"))), 40),
                    cut_to_width(printable(replace_all(message, "\n", " ")), 140)});
  }
  print_table(
      {"ID", "NAME", "SWEEP", "STATE", "DEVICE", "EPOCH", "BEST", "LAST", "MEMORY", "TIME", "PARAMS", "TAGS", "NOTE"},
      rows);
}

void print_report(const json::value& report, bool as_json) {
  if (as_json) {
    print_json(report.at("runs"));
    return;
  }
  std::set<std::string> sweeps;
  for (const auto& sweep : report.at("sweeps").as_array()) {
    sweeps.insert(text_at(sweep, "id"));
    print_line(run_sentence(sweep));
  }
  for (const auto& run : report.at("runs").as_array()) {
    if (!sweeps.contains(text_at(run, "sweep"))) print_line(run_sentence(run));
  }
}

}  // namespace engine::client
