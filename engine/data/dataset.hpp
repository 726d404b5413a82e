#pragma once

#include <engine_sdk/abi.h>

#include <deque>
#include <map>

#include "data/source.hpp"

namespace engine {

/// An experiment's [data]: decoded once into the cache, and mapped by every run that uses it.
/// It throws a DataError for what cannot be read as data.
class Dataset {
 public:
  /// `pins` is the folder that keeps a sweep's data as it was submitted, or "".
  Dataset(const json::value& experiment, const fs::path& pins, Notify notify);
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;
  ~Dataset() = default;

  /// One of these three. `kept` is what the run learnt in an earlier attempt, and `origin` what the run that its first
  /// weights come from did.
  void open_to_train(const std::optional<StoredPreprocessing>& kept, const std::optional<StoredPreprocessing>& origin);
  /// `path`, or else the test split, becomes the split "validation". Without `kept`, data.source is learnt from.
  void open_to_evaluate(const std::optional<StoredPreprocessing>& kept, const std::string& path);
  /// `path` becomes the split "predict".
  void open_to_predict(const std::optional<StoredPreprocessing>& kept, const std::string& path);

  const engine_array* array(std::string_view split, std::string_view name) const;
  const json::value* info(const std::string& name) const;
  int64_t rows(std::string_view split) const;

  const StoredPreprocessing& learnt() const { return learnt_; }
  /// The shape of each array, by "split.name".
  json::object shapes() const;
  /// Of each source's decoded arrays, by its path.
  const json::object& hashes() const { return hashes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Names the cells of `keys_array`.
  const std::vector<std::string>& key_columns() const { return entries_.back().manifest.key_columns; }

 private:
  struct View {
    std::string split;
    std::string name;
    Shape shape;
    engine_array array{};
  };
  struct Opened {
    std::string path;
    std::string key_path;
    std::unique_ptr<Source> source;
  };

  Opened open(const std::string& path, const std::string& key_path) const;
  Opened open_main();
  void learn(const Opened& main);
  void inherit_columns(const Preprocessing& origin);
  const CacheEntry& decode(const Opened& opened, Part part, bool to_predict = false);
  /// The entry that was decoded last, in the order in which its rows are shared out.
  const CacheEntry& arranged(const Opened& main);
  void add_split(const std::string& split, const CacheEntry& entry, int64_t first_row, int64_t end_row);
  void add_whole(const std::string& split, const Opened& opened, Part preferred, bool to_predict = false);
  void add_view(const std::string& split, const Field& field, int64_t rows, const char* data);
  void stand_in_for_training(const std::string& split);
  void describe();
  void warn_of_unseen_classes(const char* split);

  DataSettings settings_;
  fs::path pins_;
  Notify notify_;
  StoredPreprocessing learnt_;
  std::deque<CacheEntry> entries_;
  std::deque<View> views_;
  std::map<std::string, json::value> info_;
  json::object hashes_;
  std::vector<std::string> warnings_;
};

}  // namespace engine
