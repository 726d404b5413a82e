#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "data/batches.hpp"
#include "layers/autocast.hpp"

namespace engine_sdk::detail {

/// The rows of the batch `index` from its row `first` on.
struct BatchPart {
  const Batches* batches = nullptr;
  int64_t index = 0;
  int64_t first = 0;
  std::vector<int64_t> rows;

  bool operator==(const BatchPart&) const = default;
};

/// Prepares a replica's next batch on a thread of its own. A batch follows from its part alone, so nothing here is
/// state, and one that was prepared in vain is dropped.
class Prefetcher {
 public:
  Prefetcher(at::Device device, std::function<void()> prepare_thread)
      : device_(device), prepare_thread_(std::move(prepare_thread)) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() {
    if (!thread_.joinable()) return;
    set_state(State::leaving);
    thread_.join();
  }

  /// Fills `batch`, and begins on what `next` gives, if that has rows.
  template <class Next>
  void fill(Batch& batch, const Batches& batches, int64_t index, int64_t first, const Next& next) {
    const Rows rows = batch.rows;
    if (!batches.may_be_slow()) return batches.fill(batch, index, first, device_);
    if (thread_.joinable()) set_state(State::idle);
    auto ready = std::exchange(ready_, std::nullopt);
    if (ready && part_ == BatchPart{&batches, index, first, {rows.begin(), rows.end()}}) {
      batch = std::move(*ready);
      batch.rows = rows;
    } else {
      ready.reset();
      timed_fill(batch, batches, index, first);
    }
    batches.deliver(batch, device_);
    if (took_ < worth_a_thread) return;
    part_ = next();
    if (part_.rows.empty()) return;
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    set_state(State::filling);
  }

  /// Gives up the memory of what it has prepared.
  void drop() {
    if (thread_.joinable()) set_state(State::idle);
    ready_.reset();
  }

 private:
  enum class State : uint8_t { idle, filling, leaving };
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::microseconds worth_a_thread{500};

  void timed_fill(Batch& batch, const Batches& batches, int64_t index, int64_t first) {
    // As on the other thread.
    const Autocast full_precision(at::kCPU, false);
    const auto began = Clock::now();
    batches.fill(batch, index, first, device_);
    took_ = Clock::now() - began;
  }

  void set_state(State state) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return state_ == State::idle; });
    state_ = state;
    changed_.notify_all();
  }

  void serve() {
    prepare_thread_();
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [&] { return state_ != State::idle; });
      if (state_ == State::leaving) return;
      try {
        timed_fill(ready_.emplace(Batch{.rows = part_.rows}), *part_.batches, part_.index, part_.first);
      } catch (...) {
        // The step that needs it will meet the same error itself.
        ready_.reset();
      }
      state_ = State::idle;
      changed_.notify_all();
    }
  }

  at::Device device_;
  std::function<void()> prepare_thread_;
  BatchPart part_;
  std::optional<Batch> ready_;
  Clock::duration took_{};
  State state_ = State::idle;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace engine_sdk::detail
