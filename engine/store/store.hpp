#pragma once

#include <exception>
#include <mutex>

#include "store/database.hpp"

namespace engine {

/// The database, for a caller that must not block. Writes that arrive together are committed together, in order.
class Store {
 public:
  using Job = std::function<void(Database&)>;
  /// May be called on another thread.
  using Done = std::function<void(std::exception_ptr)>;

  virtual ~Store() = default;

  /// A write that cannot be committed is kept, and tried again.
  virtual void write(Job job) = 0;
  /// The same for one that stores a run's whole record, which a later one in the same commit makes needless.
  virtual void write_record(RunId /*run*/, Job job) { write(std::move(job)); }
  /// Sees every earlier write. With no job, it says when those are on disk, or why one is not.
  virtual void read(Job job, Done done) = 0;

  /// The writes made between these go into the same commit. They nest.
  virtual void lock() = 0;
  virtual void unlock() = 0;
};

}  // namespace engine
