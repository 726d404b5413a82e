#pragma once

#include <cmath>
#include <engine_sdk/host.hpp>
#include <engine_sdk/metric_name.hpp>
#include <engine_sdk/param.hpp>
#include <limits>
#include <optional>
#include <string>

namespace engine_sdk {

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
        maximize_((options["mode"].string() == "auto" ? mode_by_name(name_) : options["mode"].string()) == "max") {}

  const std::string& name() const { return name_; }
  const char* superlative() const { return maximize_ ? "highest" : "lowest"; }
  /// Whether some epochs have gone by without it.
  bool is_sparse() const { return misses_ > 0; }
  double worst() const { return (maximize_ ? -1 : 1) * std::numeric_limits<double>::infinity(); }

  /// A NaN never improves on anything.
  bool improves(double value, double reference, double min_delta = 0) const {
    return maximize_ ? value - min_delta > reference : value + min_delta < reference;
  }

  /// The metric's value, if it has just been reported. A script may validate only every few epochs, so the user is
  /// warned only when it has been missing for long.
  std::optional<double> read() {
    const auto value = host_.metric(name_);
    was_seen_ = was_seen_ || value;
    if (!value && ++misses_ == misses_before_warning) warn_if_never_seen();
    return value;
  }

  /// For on_train_end.
  void finish(const engine_stop& ending) const {
    const bool saw_every_epoch = host_.run().attempt == 1 && ending.outcome == ENGINE_FINISH;
    if (saw_every_epoch && misses_ > 0 && misses_ < misses_before_warning) warn_if_never_seen();
  }

 private:
  static constexpr int64_t misses_before_warning = 25;

  void warn_if_never_seen() const {
    if (was_seen_) return;
    std::string available;
    for (const auto& name : host_.metric_names()) available += (available.empty() ? "" : ", ") + name;
    host_.record_event("warning",
                       owner_ + " watches '" + name_ + "', which is not reported. The metrics are: " + available);
  }

  Host host_;
  std::string name_;
  std::string owner_;
  bool maximize_;
  bool was_seen_ = false;
  int64_t misses_ = 0;
};

}  // namespace engine_sdk
