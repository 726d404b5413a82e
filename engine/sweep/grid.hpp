#pragma once

#include <string>
#include <vector>

#include "experiment/document.hpp"

namespace engine {

/// The points of a [sweep]: every combination of its parameters' values, the last parameter changing fastest.
class Grid {
 public:
  /// Throws a UsageError if the table is wrong.
  explicit Grid(Document document);

  /// The [sweep] table, resolved.
  const json::object& settings() const { return settings_; }
  const Document& document() const { return document_; }
  /// Within the budget of trials.
  int64_t size() const { return size_; }

  struct Point {
    json::object params;
    Document document;
  };
  Point point(int64_t index) const;

  /// Points that between them hold every value of every parameter: enough to check keys and types.
  std::vector<Document> every_value_once() const;

 private:
  struct Axis {
    std::string key;
    std::string path;  ///< of its list in the file
    json::array values;
  };

  void add_axes(const json::object& table, const std::string& prefix);
  Point point_with(const std::vector<size_t>& choices) const;

  Document document_;
  json::object settings_;
  std::vector<Axis> axes_;
  int64_t size_ = 1;
};

}  // namespace engine
