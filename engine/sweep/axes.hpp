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

  bool is_cases() const { return path == "sweep.cases"; }
  json::value value_at(double coordinate) const;
};

/// Keys whose ranges hold integers (true) or real numbers, however their ends are written.
using NumberKinds = std::map<std::string, bool>;

/// In the order written, except that an axis follows those that its `when` names. Throws a UsageError.
std::vector<Axis> read_axes(const Document& document, const NumberKinds& kinds);

}  // namespace engine
