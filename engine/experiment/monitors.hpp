#pragma once

#include "experiment/document.hpp"
#include "run/description.hpp"

// Which metrics an experiment watches, and which way each should go.
namespace engine {

/// A table with a `monitor`: [sweep], [fit], or a callback that is switched on.
struct Watcher {
  std::string path;
  std::string monitor;
  std::string mode;  ///< "min" or "max" if it says so itself, or else ""
};

/// In the order in which they pick the best epoch. `tree` is resolved, and `document` has the sweep.
std::vector<Watcher> watchers_of(const json::object& tree, const Document& document);

/// Sets fit.monitor, and each `mode` that the metric's name would not give. The others stay "auto", so that they follow
/// a monitor that is edited later. Throws a UsageError if there is no telling one.
void settle_monitors(json::object& tree, const Document& document, const Directions& declared);

/// A test score that picked the epoch or the winner would no longer be one. Throws a UsageError.
void refuse_test_monitors(const json::object& tree, const Document& document);

}  // namespace engine
