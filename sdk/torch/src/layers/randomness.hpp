#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <optional>

namespace engine_sdk::detail {

/// Which rows of a batch a replica has.
struct Share {
  int64_t first = 0;
  int64_t rows = 0;
  int64_t total = 0;
};

/// One replica's random numbers. libtorch has one generator for all the threads on a CPU, so where there are several
/// replicas their draws are diverted: each has its own, draws for the whole batch, and keeps its rows. Dropout and
/// noise are then what they would be on one device.
class Randomness {
 public:
  Randomness(at::Device device, bool has_siblings);

  void start(uint64_t seed, Share share);

  using State = std::vector<at::Tensor>;
  State state() const;
  void restore(const State& state);

  /// Makes it this thread's generator.
  class Scope {
   public:
    explicit Scope(const Randomness& randomness);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Randomness* before_;
    std::optional<c10::impl::IncludeDispatchKeyGuard> diversion_;
  };

  const at::Generator& on_cpu() const { return generators_.front(); }
  const Share& share() const { return share_; }

 private:
  bool has_siblings_;
  std::vector<at::Generator> generators_;  ///< the CPU's, then the GPU's
  Share share_;
};

}  // namespace engine_sdk::detail
