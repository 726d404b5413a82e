#pragma once

#include "simulation/timeline.hpp"
#include "store/schema.hpp"
#include "store/store.hpp"

namespace engine::simulation {

inline Database database_in_memory() {
  Sqlite sqlite(":memory:");
  for (const SchemaStep& step : schema_steps()) sqlite.script(step.sql);
  return Database(std::move(sqlite));
}

/// Commits to the real database, late.
class SimulatedStore final : public Store {
 public:
  SimulatedStore(Timeline& timeline, Database& database) : timeline_(timeline), database_(database) {}

  void write(Job job) override {
    if (commits_.empty())
      timeline_.after(timeline_.milliseconds(20, 300), lifetime_, [this] { commit(commits_.size()); });
    if (depth_ == 0 || !std::exchange(is_gathering_, true)) commits_.emplace_back();
    commits_.back().push_back(std::move(job));
  }

  void read(Job job, Done done) override {
    timeline_.after(timeline_.milliseconds(1, 30), lifetime_,
                    [this, reading = std::move(job), answer = std::move(done)] {
                      commit(commits_.size());
                      if (reading) reading(database_);
                      answer(nullptr);
                    });
  }

  void lock() override { ++depth_; }
  void unlock() override { is_gathering_ = --depth_ > 0 && is_gathering_; }

  /// The last commit ends anywhere but between writes that were to go together.
  void crash() { commit(static_cast<size_t>(timeline_.between(0, std::ssize(commits_)))); }

 private:
  void commit(size_t count) {
    commits_.resize(count);
    if (commits_.empty()) return;
    database_.transaction([this] {
      for (const auto& jobs : std::exchange(commits_, {})) {
        for (const Job& job : jobs) job(database_);
      }
    });
  }

  Timeline& timeline_;
  Database& database_;
  std::vector<std::vector<Job>> commits_;
  int depth_ = 0;
  bool is_gathering_ = false;
  std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
};

}  // namespace engine::simulation
