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

  bool is_cases() const { return path == "sweep.cases"; }
  json::value value_at(double coordinate) const;
};

/// Keys whose ranges hold integers (true) or real numbers, however their ends are written.
using NumberKinds = std::map<std::string, bool>;

/// In the order written, except that an axis follows those that its `when` names. Throws a UsageError.
std::vector<Axis> read_axes(const Document& document, const NumberKinds& kinds);

/// For a range whose key takes any value, as a script's argument does. Throws a UsageError if its whole ends may well
/// stand for real numbers, as 0 and 1 do for a dropout.
void refuse_if_ambiguous(const Axis& axis, const Document& document);

}  // namespace engine
