#pragma once

#include <boost/describe/class.hpp>
#include <map>
#include <string>
#include <vector>

#include "run/units.hpp"

namespace engine {

struct LayerMemory {
  std::string name;
  Bytes parameters;
  Bytes activations;
  Bytes peak;
};
BOOST_DESCRIBE_STRUCT(LayerMemory, (), (name, parameters, activations, peak))

/// What a model has said through the ABI's profile extension.
struct MemoryProfile {
  std::map<std::string, Bytes> phases;
  std::map<std::string, Bytes> kinds;
  std::vector<LayerMemory> layers;  ///< in the order in which they first ran
};
BOOST_DESCRIBE_STRUCT(MemoryProfile, (), (phases, kinds, layers))

}  // namespace engine
