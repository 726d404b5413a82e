#pragma once

#include <engine_sdk/abi.h>

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "os/files.hpp"
#include "text/json.hpp"

namespace engine {

using Metadata = std::map<std::string, std::string>;

/// Writes a safetensors file an array at a time. The same arrays always give the same bytes.
class SafetensorsWriter {
 public:
  explicit SafetensorsWriter(const fs::path& path) : file_(path) {}

  /// Throws if the array contradicts itself, or repeats a name.
  void add(const std::string& name, const engine_array& array);
  uint64_t bytes_written() const { return size_; }

  /// With `checksum`, the reader can tell if the data is damaged later.
  void commit(const Metadata& metadata, bool checksum);

 private:
  void move_data_to(uint64_t start) const;

  AtomicFile file_;
  json::object header_;
  uint64_t size_ = 0;
  unsigned long crc_ = 0;
};

/// A mapped safetensors file. Throws, naming it, if it is cut short, its header lies or its checksum is wrong.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(const fs::path& path);

  const Metadata& metadata() const { return metadata_; }

  /// The arrays whose names begin with `prefix`, named without it, as a null-terminated list that lives as long as
  /// this reader.
  std::vector<const engine_array*> arrays_under(std::string_view prefix);

 private:
  struct Entry {
    std::string name;
    uint32_t dtype = 0;
    std::vector<int64_t> shape;
    std::string_view data;
  };

  void parse();

  MappedFile file_;
  Metadata metadata_;
  std::vector<Entry> entries_;
  std::deque<engine_array> views_;
};

}  // namespace engine
