#include "worker/fit/step_log.hpp"

#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t most_names = 1000;
constexpr size_t most_in_a_message = 200;

}  // namespace

StepLog::StepLog(SupervisorChannel& channel, const Host& host, Chain& chain, LoopState& state)
    : channel_(channel), chain_(chain), state_(state) {
  if (const auto* every = member(member(host.experiment(), "fit"), "log_every").if_int64()) every_ = *every;
}

bool StepLog::is_due() const {
  const int64_t step = state_.step;
  const int64_t usual = step <= 10 ? 1 : step <= 500 ? 10 : step <= 100'000 ? 50 : 500;
  return step % (every_ > 0 ? every_ : usual) == 0;
}

void StepLog::add(StepRecord row) {
  if (row.metrics.empty()) return;
  chain_.log(row);
  unsent_.push_back(std::move(row));
  ++state_.logged;
  if (unsent_.size() >= most_in_a_message) flush();
}

void StepLog::add_logged(StepRecord row) {
  auto& names = state_.logged_names;
  for (const auto& metric : row.metrics) {
    if (std::ranges::find(names, std::string_view(metric.key())) == names.end()) names.emplace_back(metric.key());
  }
  if (names.size() > most_names)
    throw std::runtime_error(
        fmt("a run cannot have more than {} metrics. Use the same names at every step.", most_names));
  add(std::move(row));
}

void StepLog::add_reported(int64_t step, json::object metrics) {
  for (const std::string& name : state_.logged_names) metrics.stable_erase(name);
  add({step, std::move(metrics)});
}

void StepLog::flush() {
  if (unsent_.empty()) return;
  const int64_t after = state_.logged - std::ssize(unsent_);
  channel_.send(wire::Logged{after, std::exchange(unsent_, {})});
}

}  // namespace engine
