#pragma once

#include <boost/describe/class.hpp>
#include <map>
#include <string>
#include <vector>

#include "data/known_sets.hpp"
#include "text/json.hpp"

namespace engine {

/// One array of a source, as a file of raw elements in the cache.
struct DecodedArray {
  std::string split;
  std::string name;
  uint32_t dtype = 0;
  std::vector<int64_t> shape;
  uint64_t bytes = 0;

  std::string file() const { return split + "." + name + ".bin"; }
};
BOOST_DESCRIBE_STRUCT(DecodedArray, (), (split, name, dtype, shape, bytes))

struct Manifest {
  std::string stamp;   ///< of the source's files, when they were decoded
  std::string sha256;  ///< of the decoded arrays, so that it does not depend on how they were zipped
  std::vector<DecodedArray> arrays;
  std::map<std::string, json::value> info;  ///< by array name
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (stamp, sha256, arrays, info))

/// A folder with MNIST's file names. The t10k pair is the test split or, if it is alone, the training data.
class IdxFolder {
 public:
  explicit IdxFolder(const fs::path& folder);

  std::string stamp() const;
  Manifest decode_into(const fs::path& directory) const;

 private:
  struct Pair {
    std::string split;
    fs::path images;
    fs::path labels;
  };
  std::vector<Pair> pairs_;
};

}  // namespace engine
