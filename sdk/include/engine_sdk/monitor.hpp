#pragma once

#include <cmath>
#include <engine_sdk/host.hpp>
#include <engine_sdk/param.hpp>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace engine_sdk {

/// What `mode = "auto"` makes of a metric's name: scores rise, and all else falls.
inline bool higher_is_better(std::string_view metric) {
  for (const std::string_view score :
       {"acc", "accuracy", "auc", "f1", "f1_score", "precision", "recall", "iou", "map", "r2"}) {
    if (metric == score || metric.ends_with("_" + std::string(score))) return true;
  }
  return false;
}

/// The `monitor` and `mode` options that callbacks share.
class Monitor {
 public:
  static Params with_options(Params others) {
    others.insert(others.begin(), {param::string("monitor", "The metric to watch").or_else("'val_loss'"),
                                   param::choice("mode", "Whether it should fall or rise; auto goes by its name",
                                                 {"auto", "min", "max"})
                                       .or_else("'auto'")});
    return others;
  }

  Monitor(Host host, const Value& options)
      : host_(host),
        name_(options["monitor"].string()),
        owner_(options["name"].string()),
        maximize_(options["mode"].string() == "auto" ? higher_is_better(name_) : options["mode"].string() == "max") {}

  const std::string& name() const { return name_; }
  double worst() const { return (maximize_ ? -1 : 1) * std::numeric_limits<double>::infinity(); }

  /// A NaN never improves on anything.
  bool improves(double value, double reference, double min_delta = 0) const {
    return maximize_ ? value - min_delta > reference : value + min_delta < reference;
  }

  /// The metric's value now. The first time that it is missing, the user is told what there is.
  std::optional<double> read() {
    const auto value = host_.metric(name_);
    if (!value && !warned_) {
      warned_ = true;
      std::string available;
      for (const auto& name : host_.metric_names()) available += (available.empty() ? "" : ", ") + name;
      host_.record_event("warning",
                         owner_ + " watches '" + name_ + "', which is not reported. The metrics are: " + available);
    }
    return value;
  }

 private:
  Host host_;
  std::string name_;
  std::string owner_;
  bool maximize_;
  bool warned_ = false;
};

}  // namespace engine_sdk
