#pragma once

#include <set>

#include "search/scores.hpp"
#include "search/space.hpp"

// Samplers keep no state, so a sweep that is resumed goes on as it would have.
namespace engine::search {

enum class Method { grid, random, sobol, tpe, gp, automatic };

struct Observation {
  enum class Kind {
    scored,
    failed,  ///< worse than any score
    pending
  };

  Point point;  ///< it may lie outside a space that has been changed since
  Kind kind = Kind::scored;
  Scores scores;              ///< the first loss is finite
  std::vector<Scores> rungs;  ///< under a pruner: at its reports 1, 2, 4 and so on
  bool is_final = true;       ///< it has trained to its end

  double loss() const { return kind == Kind::scored ? scores.losses.front() : 0; }
};
using History = std::vector<Observation>;

/// What a pruner will do with a point.
enum class Purpose {
  full,      ///< nothing, as there is none
  screened,  ///< most likely end it within a few epochs, so it costs little to guess widely
  spared     ///< let it train for long, so it is chosen by what others did late in their training
};

/// All that a sampler has to go by.
struct SamplerInput {
  const Space& space;
  uint64_t seed = 0;
  int64_t number = 0;  ///< points chosen before this one
  Point previous;
  History history;
  const std::set<Point>& tried;
  std::vector<Lead> leads;       ///< of a grid
  std::vector<History> earlier;  ///< of other sweeps, each with its best point first
  Purpose purpose = Purpose::full;
  int64_t given = 0;  ///< of the first points, how many were not for it to choose
};

/// A point that has not been tried, of which there must be one.
Point suggest(Method method, const SamplerInput& input);

/// Whether it reads SamplerInput::history, and takes long enough to be kept off an event loop.
inline bool learns(Method method) { return method >= Method::tpe; }
/// Whether it reads SamplerInput::earlier.
inline bool transfers(Method method) { return method >= Method::gp; }

// The algorithms, a file each. They may repeat a point.
Point sobol_point(const Space& space, uint64_t seed, int64_t number);
Point tpe_point(const SamplerInput& input, Random& random);
/// For gp and automatic.
Point bayesian_point(Method method, const SamplerInput& input, Random& random);

}  // namespace engine::search
