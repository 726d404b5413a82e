#include "scheduler/batch_search.hpp"

#include <algorithm>

namespace engine::scheduler {
namespace {

constexpr Seconds longest_step{4};
// Shares of the batch that would just fill the device: to try, and to suggest without trying.
constexpr double aim = 0.95;
constexpr double untried_aim = 0.95;
constexpr double worthwhile_gain = 1.05;

double real(Bytes bytes) { return static_cast<double>(bytes.count()); }

}  // namespace

void BatchSearch::note_fit(int64_t batch, const Fit& fit) {
  // A long run peaks a little over its first steps.
  const Bytes headroom = std::min(mebibytes(4) + (fit.footprint * 0.01), fit.for_rows * 0.06);
  if (fit.footprint + headroom > capacity_ && batch > 1) {
    note_failure(batch);
  } else {
    fits_[std::min(batch, rows_)] = fit;
  }
}

double BatchSearch::bytes_per_row() const {
  const auto& [batch, fit] = *fits_.rbegin();
  const auto& [least, least_fit] = *fits_.begin();
  const double alone = real(fit.for_rows) / static_cast<double>(batch);
  if (batch < 2 * least) return std::max(alone, 1.0);
  return std::max({alone, real(fit.footprint - least_fit.footprint) / static_cast<double>(batch - least), 1.0});
}

Bytes BatchSearch::estimate(int64_t batch) const {
  const auto& [largest, fit] = *fits_.rbegin();
  const double more = bytes_per_row() * static_cast<double>(std::min(batch, rows_) - largest);
  return Bytes(static_cast<uint64_t>(std::max(real(fit.footprint) + more, 0.0)));
}

std::optional<int64_t> BatchSearch::target() const {
  if (fits_.empty()) return too_large_ > 1 ? std::optional(std::max<int64_t>(too_large_ / 8, 1)) : std::nullopt;
  const auto& [largest, fit] = *fits_.rbegin();
  const double filling = static_cast<double>(largest) + (real(capacity_ - fit.footprint) / bytes_per_row());
  auto batch = static_cast<int64_t>(std::min(filling * aim, 1e15));
  if (filling >= static_cast<double>(largest + 1)) batch = std::max(batch, largest + 1);
  if (batch >= too_large_) batch = too_large_ > rows_ ? rows_ : (largest + too_large_) / 2;
  const bool gains = static_cast<double>(batch) >= static_cast<double>(largest) * worthwhile_gain;
  return batch > largest && (gains || batch == rows_) ? std::optional(batch) : std::nullopt;
}

std::optional<int64_t> BatchSearch::next() const {
  const auto wanted = target();
  if (!wanted || fits_.empty()) return wanted;
  const auto& [largest, fit] = *fits_.rbegin();
  const double affordable = static_cast<double>(largest) * (longest_step / std::max(fit.step_time, Seconds(1e-6)));
  if (static_cast<double>(*wanted) <= affordable) return wanted;
  // A few rows say little about many.
  if (affordable >= 4 * static_cast<double>(largest)) return static_cast<int64_t>(affordable / 2);
  return std::nullopt;
}

BatchSearch::Answer BatchSearch::answer() const {
  if (fits_.empty()) return {};
  const int64_t largest = fits_.rbegin()->first;
  const int64_t wanted = target().value_or(largest);
  const int64_t guess =
      wanted == rows_ || wanted < 20 ? wanted : static_cast<int64_t>(static_cast<double>(wanted) * untried_aim);
  return {std::max(largest, guess), guess <= largest};
}

}  // namespace engine::scheduler
