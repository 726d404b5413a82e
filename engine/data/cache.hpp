#pragma once

#include <deque>
#include <functional>
#include <span>

#include "data/known_sets.hpp"
#include "data/preprocessing.hpp"
#include "os/files.hpp"
#include "run/units.hpp"

namespace engine {

/// A file of raw rows in the cache.
struct DecodedArray {
  Field field;
  int64_t rows = 0;
};
BOOST_DESCRIBE_STRUCT(DecodedArray, (), (field, rows))

struct Manifest {
  std::string stamp;
  std::vector<std::string> dependencies;  ///< files that the source names, whose stamps are part of `stamp`
  std::string sha256;                     ///< of the arrays, so that it does not depend on how they were stored
  std::vector<DecodedArray> arrays;
  std::vector<std::string> warnings;
  Preprocessing recipe;                  ///< if this entry is one that was learnt
  std::vector<std::string> key_columns;  ///< what the array `keys_array` holds for each row
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (stamp, dependencies, sha256, arrays, warnings, recipe, key_columns))

/// Text that identifies each row in a file of predictions: cells that each end in a zero byte.
inline constexpr const char* keys_array = "engine/keys";

class ArrayWriter {
 public:
  ArrayWriter(const fs::path& path, Field field) : file_(path), field_(std::move(field)) {}

  void write(std::string_view bytes);
  template <class T>
  void write(const std::vector<T>& values) {
    write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }
  void write_class(int64_t number);
  DecodedArray commit();

 private:
  AtomicFile file_;
  Field field_;
  std::string buffer_;
  uint64_t bytes_ = 0;
};

using Sink = std::function<void(std::string_view)>;

/// A cache entry in the making: where a reader puts its arrays and says how it is getting on.
class Decoding {
 public:
  Decoding(fs::path directory, std::string title, const Notify& notify);

  ArrayWriter& add(const Field& field);
  ArrayWriter& add_keys(std::vector<std::string> columns);
  /// A temporary file on the cache's disk, for what may not fit in memory.
  MappedFile scratch(const std::function<void(const Sink&)>& fill) const;
  /// Cheap enough to call for every row.
  void progress(uint64_t done, uint64_t total);
  void warn(std::string message) { manifest.warnings.push_back(std::move(message)); }
  void commit(const std::string& stamp);

  Manifest manifest;

 private:
  fs::path directory_;
  std::string title_;
  const Notify& notify_;
  std::deque<ArrayWriter> writers_;
  uint64_t last_percent_ = 0;
  int pass_ = 1;
  Clock::time_point last_report_ = Clock::now();
};

struct CacheEntry {
  Manifest manifest;
  std::vector<MappedFile> files;  ///< one for each of the manifest's arrays

  int64_t rows() const { return manifest.arrays.front().rows; }
};

fs::path cache_directory();

/// Makes the folder of a sweep's pins, or marks it as still in use. False if the cache cannot be written.
bool open_pins(const fs::path& pins);

/// The entry for `key`, which `fill` makes if it is missing, damaged, or was made under another `stamp`. With `pins`,
/// it gets hard links in there, and is found there from then on whatever becomes of its source.
CacheEntry cached(const json::value& key, const fs::path& pins, const std::string& stamp, const std::string& title,
                  const Notify& notify, const std::function<void(Decoding&)>& fill);

}  // namespace engine
