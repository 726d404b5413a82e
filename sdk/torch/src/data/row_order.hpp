#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace engine_sdk::detail {

/// What a seed is for, so that no two uses draw the same numbers.
enum class Stream : uint8_t { weights, order, training, validation, augmentation };

/// SplitMix64's scrambling. The standard library's shuffles and distributions differ between its versions.
inline uint64_t scramble(uint64_t value) {
  value += 0x9E3779B97F4A7C15U;
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9U;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBU;
  return value ^ (value >> 31U);
}

inline uint64_t seed_for(uint64_t seed, Stream stream, int64_t index) {
  return scramble(scramble(scramble(seed) + static_cast<uint64_t>(stream)) + static_cast<uint64_t>(index));
}

/// Which rows make each batch, as a pure function of the seed and the step. So there is nothing to save.
class RowOrder {
 public:
  RowOrder(int64_t rows, int64_t batch_size, bool shuffles, uint64_t seed)
      : rows_(rows), batch_size_(batch_size), shuffles_(shuffles), seed_(seed) {}

  /// In one pass over the rows. The last may be short.
  int64_t batches() const { return (rows_ + batch_size_ - 1) / batch_size_; }

  std::span<int64_t> batch(int64_t step) {
    if (const int64_t pass = shuffles_ ? step / batches() : 0; pass != pass_) arrange(pass);
    const int64_t first = step % batches() * batch_size_;
    return std::span(order_).subspan(static_cast<size_t>(first),
                                     static_cast<size_t>(std::min(batch_size_, rows_ - first)));
  }

 private:
  void arrange(int64_t pass) {
    pass_ = pass;
    order_.resize(static_cast<size_t>(rows_));
    std::iota(order_.begin(), order_.end(), 0);
    const uint64_t key = seed_for(seed_, Stream::order, pass);
    for (size_t left = order_.size(); shuffles_ && left > 1; --left)
      std::swap(order_[left - 1], order_[scramble(key + left) % left]);
  }

  int64_t rows_;
  int64_t batch_size_;
  bool shuffles_;
  uint64_t seed_;
  int64_t pass_ = -1;
  std::vector<int64_t> order_;
};

}  // namespace engine_sdk::detail
