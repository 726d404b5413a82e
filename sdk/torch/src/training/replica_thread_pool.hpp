#pragma once

#include <condition_variable>
#include <engine_sdk/error.hpp>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace engine_sdk::detail {

/// A thread for each replica. The first is the caller's own.
class ReplicaThreadPool {
 public:
  using Task = std::function<void(size_t member)>;

  /// Each new thread begins with `prepare`.
  ReplicaThreadPool(size_t size, const Task& prepare) : failures_(size) {
    for (size_t member = 1; member < size; ++member) {
      threads_.emplace_back([this, member, prepare] {
        prepare(member);
        serve(member);
      });
    }
  }
  ReplicaThreadPool(const ReplicaThreadPool&) = delete;
  ReplicaThreadPool& operator=(const ReplicaThreadPool&) = delete;
  ~ReplicaThreadPool() {
    change([&] { stopping_ = true; });
    for (std::thread& thread : threads_) thread.join();
  }

  /// Has the first `members` do `task` at once. Rethrows what the first of them to fail threw.
  void run(size_t members, const Task& task) {
    members_ = members;
    if (members == 1) {
      task(0);
      return;
    }
    change([&] {
      task_ = &task;
      active_ = members;
      finished_ = waiting_ = 0;
      barrier_broke_ = false;
      ++round_;
    });
    perform(0);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return finished_ == members; });
    std::exception_ptr first;
    for (std::exception_ptr& failure : failures_) {
      if (!first) first = failure;
      failure = nullptr;
    }
    if (first) std::rethrow_exception(first);
    if (barrier_broke_) throw Error("with replicas, every part of a batch must call minimize as often as the others");
  }

  /// Within a task: waits for the others to get here too, while the first does `together`.
  void barrier(size_t member, const std::function<void()>& together) {
    if (members_ == 1) {
      together();
      return;
    }
    std::unique_lock lock(mutex_);
    const uint64_t generation = generation_;
    ++waiting_;
    changed_.notify_all();
    const auto can_go_on = [&] { return member == 0 ? waiting_ == active_ : generation_ != generation; };
    changed_.wait(lock, [&] { return can_go_on() || finished_ > 0; });
    if (!can_go_on()) throw BrokenBarrier();
    if (member != 0) return;
    together();
    waiting_ = 0;
    ++generation_;
    changed_.notify_all();
  }

 private:
  /// Another member has finished or failed, and will never reach the barrier.
  struct BrokenBarrier : std::exception {};

  void change(const std::function<void()>& how) {
    const std::scoped_lock lock(mutex_);
    how();
    changed_.notify_all();
  }

  void perform(size_t member) {
    try {
      (*task_)(member);
    } catch (const BrokenBarrier&) {
      change([&] { barrier_broke_ = true; });
    } catch (...) {
      failures_[member] = std::current_exception();
    }
    change([&] { ++finished_; });
  }

  void serve(size_t member) {
    for (uint64_t done = 0;; perform(member)) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || (round_ != done && member < active_); });
      if (stopping_) return;
      done = round_;
    }
  }

  size_t members_ = 1;
  std::vector<std::exception_ptr> failures_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const Task* task_ = nullptr;
  size_t active_ = 0;
  size_t finished_ = 0;
  size_t waiting_ = 0;
  uint64_t round_ = 0;
  uint64_t generation_ = 0;
  bool barrier_broke_ = false;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace engine_sdk::detail
