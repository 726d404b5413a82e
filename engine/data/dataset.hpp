#pragma once

#include <engine_sdk/abi.h>

#include <deque>

#include "data/idx_folder.hpp"
#include "os/files.hpp"

namespace engine {

/// An experiment's [data]: decoded once into the cache, and mapped by every run that uses it.
class Dataset {
 public:
  /// Throws a UsageError if the source cannot be read as data.
  Dataset(const json::value& settings, const Notify& notify);
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  ~Dataset() = default;

  const engine_array* array(std::string_view split, std::string_view name) const;
  const json::value* info(const std::string& name) const;

  /// The shape of each array, by "split.name".
  json::object shapes() const;
  const std::string& hash() const { return manifest_.sha256; }

 private:
  struct View {
    std::string split;
    std::vector<int64_t> shape;
    engine_array array{};
  };

  void open(const fs::path& source, const fs::path& cache, const Notify& notify);
  void add_view(const std::string& split, const DecodedArray& whole, std::string_view bytes, int64_t first_row,
                int64_t end_row);

  Manifest manifest_;
  std::vector<MappedFile> files_;
  std::deque<View> views_;
};

}  // namespace engine
