#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

namespace engine_sdk::detail {

/// A caching allocator for the CPU: one range of addresses, used from its start, with first fit and neighbours merged.
/// It keeps what it has touched, so a step costs no page faults and the footprint does not drift as malloc's does.
class Arena {
 public:
  /// Asked for a new limit when the arena needs to hold that many bytes, and its limit is lower.
  using AskForMore = std::function<uint64_t(uint64_t)>;

  explicit Arena(AskForMore ask);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// Null if it may not grow. Any thread.
  void* allocate(size_t bytes);
  void release(void* block);

  bool owns(const void* block) const { return block >= base_ && block < base_ + capacity_; }

  uint64_t in_use() const;
  /// The most in use since this was last asked.
  uint64_t take_peak_in_use();
  /// It never shrinks, so this is its peak too.
  uint64_t held() const;
  void set_limit(uint64_t bytes);

 private:
  using Sizes = std::map<size_t, size_t>;  ///< by offset

  bool grow_for(size_t size);
  void merge_with_neighbours(Sizes::iterator gap);

  AskForMore ask_;
  mutable std::mutex mutex_;
  char* mapping_ = nullptr;
  char* base_ = nullptr;
  size_t capacity_ = 0;
  size_t held_ = 0;
  size_t in_use_ = 0;
  size_t peak_in_use_ = 0;
  uint64_t limit_ = 0;
  Sizes blocks_;
  Sizes gaps_;
};

}  // namespace engine_sdk::detail
