#pragma once

#include <boost/describe/enum.hpp>
#include <set>

#include "search/space.hpp"

// Samplers keep no state, so a sweep that is resumed goes on as it would have.
namespace engine::search {

enum class Method { grid, random, sobol, tpe, gp };
BOOST_DESCRIBE_ENUM(Method, grid, random, sobol, tpe, gp)

struct Observation {
  enum class Kind {
    scored,
    failed,  ///< worse than any score
    pending
  };

  Point point;
  Kind kind = Kind::scored;
  double loss = 0;  ///< finite, and lower is better
};

/// All that a sampler has to go by.
struct SamplerInput {
  const Space& space;
  uint64_t seed = 0;
  int64_t number = 0;  ///< points chosen before this one
  Point previous;
  std::vector<Observation> history;
  const std::set<Point>& tried;
  std::vector<Lead> leads;  ///< of a grid
};

/// A point that has not been tried, of which there must be one.
Point suggest(Method method, const SamplerInput& input);

/// Whether it reads SamplerInput::history, and takes long enough to be kept off an event loop.
inline bool learns(Method method) { return method == Method::tpe || method == Method::gp; }

// The algorithms, a file each. They may repeat a point.
Point sobol_point(const Space& space, uint64_t seed, int64_t number);
Point tpe_point(const SamplerInput& input, Random& random);
Point gp_point(const SamplerInput& input, Random& random);

}  // namespace engine::search
