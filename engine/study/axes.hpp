#pragma once

#include "experiment/document.hpp"
#include "search/space.hpp"

namespace engine {

/// One of [sweep.parameters], or all of [[sweep.cases]].
struct Axis {
  std::string key;     ///< as the user wrote it
  std::string path;    ///< of its list or range in the document
  json::array values;  ///< empty for a range. A case is a table of values by key path, with its name as "case".
  bool is_integer = false;
  search::Dimension dimension;
  bool has_step = false;  ///< as it was written

  std::map<std::string, size_t> indices;  ///< of the values, as TOML

  bool is_cases() const { return path == "sweep.cases"; }
  json::value value_at(double coordinate) const;
  /// The reverse. A value that the axis does not have lies outside its dimension, or between two levels.
  double coordinate_of(const json::value& value) const;
};

/// Keys whose ranges hold integers (true) or real numbers, however their ends are written.
using NumberKinds = std::map<std::string, bool>;

/// In the order written, except that an axis follows those that its `when` names. Throws a UsageError.
std::vector<Axis> read_axes(const Document& document, const NumberKinds& kinds);

/// [[sweep.start_from]], each by key. Throws a UsageError.
std::vector<json::object> read_starts(const json::value& starts, const std::vector<Axis>& axes,
                                      const Document& document);

/// For a range whose key takes any value, as a script's argument does. Throws a UsageError if its whole ends may well
/// stand for real numbers, as 0 and 1 do for a dropout.
void refuse_if_ambiguous(const Axis& axis, const Document& document);

}  // namespace engine
