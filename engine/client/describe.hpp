#pragma once

#include <optional>
#include <string>

#include "text/json.hpp"

// Runs and their parts, as the supervisor gives them, in words for people.
namespace engine::client {

int64_t integer_at(const json::value& object, std::string_view key);
std::string text_at(const json::value& object, std::string_view key);

/// "highest val/acc", for a run, a sweep or a checked file. "" if it has no monitor.
std::string goal_text(const json::value& ranked);
/// As Keras writes them: 0.3312, 1.0000e-04.
std::string metric_text(const json::value& value);
/// The same with at least three figures that count, for a value that others are ranked against.
std::string score_text(const json::value& value, int digits = 4);
/// " - loss: 0.3312 - accuracy: 0.8811", with the learning rates last.
std::string metrics_text(const json::value& metrics);
std::vector<std::string> metric_names(const json::value& metrics);
/// "" for null.
std::string bytes_text(const json::value& bytes);
/// What a running run has reserved, or else the most that it has used.
std::string memory_text(const json::value& run);
/// Of a device: "85%", or "" if it does not say.
std::string utilization_text(const json::value& device);
/// Of one of a device's `holders`: "ana", or "ana, outside the engine".
std::string holder_text(const json::value& holder);
std::string params_text(const json::value& params);
/// The same for a run, with its seed if its point is repeated.
std::string trial_text(const json::value& run);
/// Up to twenty cells.
std::string share_bar(double share);
std::string joined(const json::value& array);

/// From 0 to 1, if the run says how long it will be.
std::optional<double> share_done(const json::value& run);
/// "" if there is no telling.
std::string time_left(const json::value& run);
/// "3/10", or "3".
std::string epoch_text(int64_t epoch, const json::value& run);

/// "7 of 20 trials", or "7 trials", of a sweep.
std::string trials_text(const json::value& sweep);

/// Throws a UsageError unless it is a state.
std::string checked_state(const std::string& state);

/// "12 mlp", with a trial's sweep.
std::string run_title(const json::value& run);
/// "completed (early_stopping)".
std::string state_text(const json::value& run);
/// "12 mlp: stopped (user) after 3 epochs. MESSAGE".
std::string run_sentence(const json::value& run);

void print_runs(const json::array& runs);
/// For the verbs that act: a JSON array of the runs, or a line for each sweep and each other run.
void print_report(const json::value& report, bool as_json);

}  // namespace engine::client
