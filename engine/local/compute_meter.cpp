#include "local/compute_meter.hpp"

namespace engine {
namespace {

// Processor time is counted in hundredths of a second.
constexpr Seconds shortest_reading{0.3};
constexpr Seconds window{1};
// What is remembered weighs as much as this long of its own, so that an idle start does not pass for the whole run.
constexpr Seconds weight_of_remembered{10};

}  // namespace

ComputeMeter::ComputeMeter(const ComputeShare& remembered, int threads)
    : pace{.expected = scheduler::counted(remembered, threads).card}, remembered_(remembered), threads_(threads) {}

void ComputeMeter::add(ProcessorTime total, Seconds age) {
  if (std::exchange(starts_afresh_, false)) {
    at_last_window_ = total;
    last_window_ = since_ = age;
    ran_ = waited_ = {};
  }
  watched_for_ = age - since_;
  // A thread's waiting is forgotten when it ends.
  const Seconds waiting(std::max(total.waiting - at_last_window_.waiting, 0.0));
  const Seconds running(std::max(total.running - at_last_window_.running, 0.0));
  if (watched_for_ >= shortest_reading)
    mean_cores_ = scheduler::cores_wanted(watched_for_, ran_ + running, waited_ + waiting);
  if (age - last_window_ < window) return;
  recent_cores_ = scheduler::cores_wanted(age - last_window_, running, waiting);
  cores_in_use_ = running / (age - last_window_);
  ran_ += running;
  waited_ += waiting;
  at_last_window_ = total;
  last_window_ = age;
}

scheduler::Compute ComputeMeter::counted() const {
  ComputeShare share{remembered_.cores, pace.share.value_or(pace.expected)};
  const bool may_be_starting = share.cores && !is_past_start_ && watched_for_ < weight_of_remembered;
  if (mean_cores_ && watched_for_ >= window && !may_be_starting) {
    const double own_weight = share.cores ? watched_for_ / (watched_for_ + weight_of_remembered) : 1;
    share.cores = std::max(recent_cores_, (own_weight * *mean_cores_) + ((1 - own_weight) * share.cores.value_or(0)));
  }
  return scheduler::counted(share, threads_);
}

std::optional<double> UtilizationWindow::add(double utilization, const std::vector<RunId>& training,
                                             Clock::time_point now) {
  // The driver's figure is of the moments before.
  if (training != training_) {
    *this = {};
    training_ = training;
    began_ = now;
    return std::nullopt;
  }
  sum_ += utilization;
  ++count_;
  if (now - began_ < window) return std::nullopt;
  began_ = now;
  return std::exchange(sum_, 0) / std::exchange(count_, 0);
}

}  // namespace engine
