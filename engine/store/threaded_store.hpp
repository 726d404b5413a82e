#pragma once

#include <condition_variable>
#include <thread>

#include "store/store.hpp"

namespace engine {

/// A file's database, behind a thread of its own.
class ThreadedStore final : public Store {
 public:
  explicit ThreadedStore(const std::string& file) : database_(file), thread_([this] { work(); }) {}
  ThreadedStore(const ThreadedStore&) = delete;
  ThreadedStore& operator=(const ThreadedStore&) = delete;
  /// Commits what is waiting.
  ~ThreadedStore() override;

  void write(Job job) override;
  void write_record(RunId run, Job job) override;
  void read(Job job, Done done) override;
  void lock() override { mutex_.lock(); }
  void unlock() override { mutex_.unlock(); }

 private:
  struct Read {
    Job job;
    Done done;
  };

  void work();

  Database database_;
  std::recursive_mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<Job> writes_;
  std::map<RunId, size_t> record_writes_;  ///< their places among those
  std::vector<Read> reads_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace engine
