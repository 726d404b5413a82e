#pragma once

#include "loop/loop.hpp"
#include "store/store.hpp"

namespace engine {

/// The store, for tasks on the loop.
class Storage {
 public:
  Storage(Loop& loop, Store& store) : loop_(loop), store_(store) {}

  void write(Store::Job job) { store_.write(std::move(job)); }
  void put(const RunRecord& record) {
    store_.write_record(record.id, [record](Database& database) { database.put(record); });
  }
  /// Runs `job` after every earlier write.
  Task<> read(Store::Job job) {
    return loop_.until_done([this, held = std::move(job)](Loop::Done done) { store_.read(held, std::move(done)); });
  }
  /// Throws if an earlier write cannot be committed.
  Task<> until_committed() { return read({}); }
  /// The same, but gives false.
  Task<bool> try_to_commit() {
    try {
      co_await until_committed();
      co_return true;
    } catch (const std::runtime_error&) {
      co_return false;
    }
  }
  /// The writes made while this lives go into one commit.
  [[nodiscard]] std::unique_lock<Store> one_commit() { return std::unique_lock(store_); }

 private:
  Loop& loop_;
  Store& store_;
};

}  // namespace engine
