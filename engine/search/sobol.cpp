#include <boost/random/sobol.hpp>

#include "search/sampler.hpp"

namespace engine::search {

Point sobol_point(const Space& space, uint64_t seed, int64_t number) {
  std::vector<uint64_t> digits(space.rank());
  // Boost's sequence leaves out the origin, without which no power of two of its points is balanced.
  if (number > 0) {
    boost::random::sobol sequence(space.rank());
    sequence.seed(static_cast<uint64_t>(number - 1));
    sequence.generate(digits.begin(), digits.end());
  }
  // Flipping the same bits in every point makes each seed's sequence its own, and keeps the balance.
  Random flips(seed);
  for (uint64_t& bits : digits) bits ^= flips();
  return space.point_of(
      [&](size_t index) { return space[index].from_unit(static_cast<double>(digits[index] >> 11U) * 0x1p-53); });
}

}  // namespace engine::search
