#pragma once

#include "experiment/document.hpp"
#include "run/record.hpp"
#include "search/scores.hpp"

namespace engine {

struct Objective {
  std::string monitor;
  std::string mode;  ///< "min" or "max", or "auto" until that is settled
};

/// Such as "peak_memory < 8GiB".
struct Constraint {
  std::string text;
  std::string name;
  double sign = 1;   ///< 1 for an upper limit, and -1 for a lower
  double limit = 0;  ///< the last value that is allowed

  double excess(double value) const { return sign * (value - limit); }
};

/// Whether the engine measures that itself: `seconds` and `peak_memory`.
bool is_measured(const std::string& name);
/// With its unit, if it is one of those.
std::string figure_text(const std::string& name, double value);

/// What a sweep asks of its trials, besides their first monitor.
struct Goals {
  std::vector<Objective> objectives;
  std::vector<Constraint> constraints;

  /// Of the objectives, and then of the constraints.
  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return std::ranges::count(names(), name) > 0; }
  /// A run's value for each name, or NaN. A metric is taken at the best epoch, so that one model has them all.
  std::vector<double> figures_of(const RunRecord& run) const;
  search::Scores scores(double loss, const std::vector<double>& figures) const;

  /// The first constraint that is violated, as in "its seconds was 70, against seconds < 60"; or "". With `for_good`,
  /// only one that further training cannot mend.
  std::string violation(const std::vector<double>& figures, bool for_good) const;
};

/// Gives all the objectives of a checked [sweep] table, and its constraints. Throws a UsageError.
Goals read_goals(const json::object& table, const Document& document);

/// What its trials are told: a sweep's first `monitor` and `mode`.
json::object first_objective(const json::value& table);

/// Puts `first`, which a trial has settled, in the document's [sweep], and settles the directions of the others.
void settle_objectives(Document& document, const json::object& first, const Directions& declared);

}  // namespace engine
