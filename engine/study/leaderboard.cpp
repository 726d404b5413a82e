#include "study/leaderboard.hpp"

#include <numeric>

#include "search/importance.hpp"
#include "text/codec.hpp"

namespace engine {

namespace {

/// Its status, but that one which is under way is queued or paused if none of its runs is running.
std::string state_of(const PointResult& entry) {
  for (const State state : {State::running, State::queued, State::paused}) {
    const auto is_so = [&](const auto& trial) { return trial.second.state == state; };
    if (entry.status == TrialStatus::running && std::ranges::any_of(entry.trials, is_so)) return label(state);
  }
  return text_of(encode(entry.status));
}

std::string cause_of(const PointResult& entry) {
  for (const auto& [id, trial] : entry.trials) {
    if (!trial.cause.empty()) return trial.cause;
  }
  return entry.pruned_because;
}

}  // namespace

json::object public_point(const SweepConfig& config, const Study& study, int64_t number) {
  const PointResult& entry = study.entries().at(number);
  json::array runs;
  json::array best_epochs;
  int64_t epochs = 0;
  for (const auto& [id, trial] : entry.trials) {
    if (entry.can_win() && trial.state != State::completed) continue;
    runs.push_back(encode(id));
    best_epochs.push_back(trial.best_epoch > 0 ? json::value(trial.best_epoch) : json::value());
    epochs = std::max(epochs, trial.epochs);
  }
  const Goals& goals = config.settings().goals;
  json::array scores(1, study.signed_as_metric(entry.mean));
  json::object limited;
  const std::vector<std::string> names = goals.names();
  for (size_t index = 0; index < names.size(); ++index)
    (index < goals.objectives.size() ? scores.emplace_back(nullptr) : limited[names[index]]) = entry.figures[index];
  return {{"point", number},
          {"state", state_of(entry)},
          {"message", cause_of(entry)},
          {"params", entry.params},
          {"mean", study.signed_as_metric(entry.mean)},
          {"std", entry.deviation},
          {"scored", entry.counted.size()},
          {"cut_short", std::ranges::any_of(entry.trials, [](const auto& one) { return one.second.is_cut_short; })},
          {"scores", std::move(scores)},
          {"constrained", std::move(limited)},
          {"runs", std::move(runs)},
          {"best_epochs", std::move(best_epochs)},
          {"epochs", epochs}};
}

json::object public_goals(const SweepConfig& config, const Study& study) {
  const Goals& goals = config.settings().goals;
  json::array objectives;
  objectives.push_back({{"monitor", study.monitor()}, {"mode", study.mode()}});
  for (const Objective& one : goals.objectives) objectives.push_back({{"monitor", one.monitor}, {"mode", one.mode}});
  json::array constraints;
  for (const Constraint& one : goals.constraints) constraints.emplace_back(one.text);
  json::object all{{"objectives", std::move(objectives)}, {"constraints", std::move(constraints)}};
  if (goals.objectives.empty()) return all;
  json::array& front = all["front"].emplace_array();
  for (const int64_t number : study.front()) front.push_back(public_point(config, study, number));
  return all;
}

json::object public_results(const SweepConfig& config, const Study& study, size_t most) {
  std::map<std::pair<TrialStatus, std::string>, int64_t> counts;
  for (const auto& [number, entry] : study.entries()) ++counts[{entry.status, state_of(entry)}];
  json::object points;
  for (const auto& [state, count] : counts) points[state.second] = count;
  json::array leaderboard;
  for (const int64_t number : study.leaders(most)) leaderboard.push_back(public_point(config, study, number));
  json::array improvements;
  const auto winner = study.winner();
  double best = HUGE_VAL;
  for (const auto& [number, entry] : study.entries()) {
    if (!winner || entry.status != study.entries().at(*winner).status || !(entry.mean < best)) continue;
    best = entry.mean;
    improvements.push_back({{"point", number}, {"mean", study.signed_as_metric(best)}});
  }
  json::object results{{"monitor", study.monitor().empty() ? json::value() : json::value(study.monitor())},
                       {"mode", study.mode()},
                       {"points", std::move(points)},
                       {"leaderboard", std::move(leaderboard)},
                       {"improvements", std::move(improvements)}};
  for (auto& [key, value] : public_goals(config, study)) results[key] = std::move(value);
  return results;
}

json::object public_importance(const SweepConfig& config, std::vector<search::Observation> observations) {
  const auto shares = search::importance(config.space(), std::move(observations), config.settings().seed);
  std::vector<size_t> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t index) { return shares[index]; });
  json::object by_key;
  for (const size_t index : order) by_key[config.axes()[index].key] = shares[index];
  return by_key;
}

}  // namespace engine
