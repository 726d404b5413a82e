#pragma once

#include "study/axes.hpp"
#include "study/settings.hpp"

namespace engine {

/// What a file's [sweep] asks for: the space to search, how, and the experiment that each point stands for.
class SweepConfig {
 public:
  /// Throws a UsageError if the table is wrong.
  explicit SweepConfig(Document document, NumberKinds kinds = {});

  const Document& document() const { return document_; }
  const NumberKinds& number_kinds() const { return kinds_; }
  /// The [sweep] table, resolved.
  const json::object& table() const { return table_; }
  const SweepSettings& settings() const { return settings_; }
  const std::vector<Axis>& axes() const { return axes_; }
  const search::Space& space() const { return space_; }

  /// Nothing if there are more points than a sweep can try.
  std::optional<int64_t> size() const { return size_; }
  /// How many points it would try from its start, unless another budget ends it. Nothing if only those can.
  std::optional<int64_t> planned() const;
  /// Throws a UsageError if it could never end. That may turn on number_kinds, so they come first.
  void check_budget() const;

  /// The points to try first, each with some of its params.
  const std::vector<json::object>& starts() const { return starts_; }
  /// What a start leaves open is as the experiment has it, where the space allows, and otherwise as in `chosen`.
  search::Point start_at(const json::object& start, const search::Point& chosen) const;

  json::object params_of(const search::Point& point) const;
  /// The reverse, also for the params of another space. A key that they lack has its value in `usual`, or is absent.
  search::Point point_of(const json::object& params, const json::object& usual) const;
  /// Whether its lists have the point's values, as params_of and experiment_at require.
  bool can_run(const search::Point& point) const;
  /// `repeat` counts from 0. `paths` is given each key's path, with indices for arrays.
  Document experiment_at(const search::Point& point, int64_t repeat = 0,
                         std::map<std::string, std::string>* paths = nullptr) const;

 private:
  Document document_;
  NumberKinds kinds_;
  json::object table_;
  std::vector<Axis> axes_;
  search::Space space_;
  SweepSettings settings_;
  std::vector<json::object> starts_;
  std::optional<int64_t> size_;
};

/// The document of `other`, with the monitor, the mode and the constraints of `ranked`.
Document with_ranking_of(const SweepConfig& ranked, const SweepConfig& other);

bool has_other_space(const SweepConfig& one, const SweepConfig& other);

}  // namespace engine
