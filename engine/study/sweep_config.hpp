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
  /// How many points it will try, unless the time or the target ends it. Nothing if only they can.
  std::optional<int64_t> planned() const;
  /// Throws a UsageError if it could never end. That may turn on number_kinds, so they come first.
  void check_budget() const;

  json::object params_of(const search::Point& point) const;
  /// `repeat` counts from 0. `paths` is given each key's path, with indices for arrays.
  Document experiment_at(const search::Point& point, int64_t repeat = 0,
                         std::map<std::string, std::string>* paths = nullptr) const;

 private:
  Document document_;
  NumberKinds kinds_;
  json::object table_;
  SweepSettings settings_;
  std::vector<Axis> axes_;
  search::Space space_;
  std::optional<int64_t> size_;
};

}  // namespace engine
