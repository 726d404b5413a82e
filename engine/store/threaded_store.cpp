#include "store/threaded_store.hpp"

#include <optional>

namespace engine {
namespace {

// Writes that nobody is waiting for gather this long, since a commit costs a sync whatever its size.
constexpr std::chrono::milliseconds gathering{20};

constexpr std::chrono::milliseconds between_tries{1000};

std::exception_ptr failure_of(const std::function<void()>& body) {
  try {
    body();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

ThreadedStore::~ThreadedStore() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void ThreadedStore::write(Job job) {
  const std::scoped_lock lock(mutex_);
  writes_.push_back(std::move(job));
  if (writes_.size() == 1) wake_.notify_one();
}

void ThreadedStore::write_record(RunId run, Job job) {
  const std::scoped_lock lock(mutex_);
  if (const auto earlier = record_writes_.find(run); earlier != record_writes_.end())
    writes_[earlier->second] = [](Database&) {};
  record_writes_[run] = writes_.size();
  write(std::move(job));
}

void ThreadedStore::read(Job job, Done done) {
  const std::scoped_lock lock(mutex_);
  reads_.push_back({std::move(job), std::move(done)});
  wake_.notify_one();
}

void ThreadedStore::work() {
  std::vector<Job> uncommitted;
  for (bool last = false; !last;) {
    std::unique_lock lock(mutex_);
    const auto is_urgent = [&] { return closing_ || !reads_.empty(); };
    wake_.wait(lock, [&] { return is_urgent() || !writes_.empty() || !uncommitted.empty(); });
    wake_.wait_for(lock, uncommitted.empty() ? gathering : between_tries, is_urgent);
    last = closing_;
    for (Job& job : std::exchange(writes_, {})) uncommitted.push_back(std::move(job));
    record_writes_.clear();
    const auto reads = std::exchange(reads_, {});
    lock.unlock();

    const auto apply = [&] {
      for (const Job& job : uncommitted) job(database_);
    };
    std::optional<std::string> commit_failure;
    try {
      if (!uncommitted.empty()) database_.transaction(apply);
      uncommitted.clear();
    } catch (const std::exception& error) {
      commit_failure = error.what();
    }
    size_t answered = 0;
    const auto answer = [&] {
      for (; answered < reads.size(); ++answered) {
        const Read& read = reads[answered];
        // Each gets an exception of its own, since it goes to another thread.
        read.done(failure_of([&] {
          if (read.job) return read.job(database_);
          if (commit_failure) throw std::runtime_error(*commit_failure);
        }));
      }
    };
    // On a full disk, readers still see how things stand.
    if (commit_failure && !reads.empty()) {
      failure_of([&] {
        database_.rehearse([&] {
          apply();
          answer();
        });
      });
    }
    answer();
  }
}

}  // namespace engine
