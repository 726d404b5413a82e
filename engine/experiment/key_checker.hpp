#pragma once

#include <string>
#include <vector>

#include "experiment/document.hpp"
#include "run/description.hpp"

namespace engine {

/// Holds a document against declarations: refuses what they do not allow, and fills in their defaults.
class KeyChecker {
 public:
  explicit KeyChecker(const Document& document) : document_(document) {}

  /// The resolved form of `value`, which stands at `path`. Problems are collected, not thrown.
  json::value check(const json::value& value, const Key& key, const std::string& path, bool memory_neutral = false);

  void complain(const std::string& path, const std::string& message);
  /// Throws a UsageError with a line for each problem, if there were any.
  void throw_problems() const;

  const std::vector<std::string>& live_keys() const { return live_keys_; }
  const std::vector<std::string>& untyped_keys() const { return untyped_keys_; }
  /// Every value that could change a run's footprint, by path.
  const json::object& memory_settings() const { return memory_settings_; }

 private:
  json::value check_table(const json::object& table, const std::vector<Key>& keys, const std::string& path,
                          bool neutral);
  json::value check_array(const json::array& array, const Key& element, const std::string& path, bool neutral);
  json::value check_variant(const json::object& table, const Key& key, const std::string& path, bool neutral,
                            bool in_array);
  json::value check_untyped(const json::value& value, const std::string& path);
  json::value check_scalar(const json::value& value, const Key& key, const std::string& path);
  json::value check_path(const std::string& text, const Key& key, const std::string& path);
  void check_range(double number, const Key& key, const json::value& value, const std::string& path);

  const Document& document_;
  std::vector<std::string> problems_;
  std::vector<std::string> live_keys_;
  std::vector<std::string> untyped_keys_;
  json::object memory_settings_;
};

/// "an integer in [1, inf)", "one of a, b".
std::string expectation(const Key& key);

/// `text` as an absolute path, where a relative one starts at `directory` and ~ is the user's home.
std::string absolute_path(const std::string& text, const std::string& directory);

}  // namespace engine
