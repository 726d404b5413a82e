#include <engine_sdk/callback.hpp>
#include <engine_sdk/monitor.hpp>
#include <format>

#include "learning_rates.hpp"

namespace {

using namespace engine_sdk;

class ReduceOnPlateau {
 public:
  static Params options() {
    return Monitor::with_options({
        param::number("factor", "What the rate is multiplied by").within("(0, 1)").or_else("0.1"),
        param::integer("patience", "Reports of the metric without improvement before it does so")
            .within("[0, inf)")
            .or_else("10"),
        param::number("min_delta", "A smaller change is no improvement").or_else("1e-4"),
        param::integer("cooldown", "Epochs to wait after each reduction").within("[0, inf)").or_else("0"),
        param::number("min_lr", "The rate goes no lower").within("[0, inf)").or_else("0.0"),
        param::integer("verbose", "Accepted as in Keras; each reduction is always among the run's events").or_else("0"),
        callbacks::optimizer_option(),
    });
  }

  static void check(Host host, const Value& options) { callbacks::learning_rate_keys(host, options); }

  ReduceOnPlateau(Host host, const Value& options)
      : host_(host),
        options_(options),
        monitor_(host, options),
        keys_(callbacks::learning_rate_keys(host, options)),
        state_{.best = monitor_.worst()} {}

  void on_epoch_end() {
    const auto current = monitor_.read();
    if (!current) return;
    if (state_.cooldown > 0) {
      --state_.cooldown;
      state_.wait = 0;
    }
    if (monitor_.improves(*current, state_.best, options_["min_delta"].number())) {
      state_.best = *current;
      state_.wait = 0;
    } else if (state_.cooldown == 0 && ++state_.wait >= options_["patience"].integer()) {
      reduce();
    }
  }

  void on_train_end(const engine_stop& ending) const { monitor_.finish(ending); }

  void save(const Writer& writer) const { writer.value("state", state_); }
  void load(const Reader& reader) { reader.value("state", state_); }

 private:
  struct State {
    double best = 0;
    int64_t wait = 0;
    int64_t cooldown = 0;
  };

  void reduce() {
    const double least = options_["min_lr"].number();
    for (const auto& key : keys_) {
      if (!host_.hyperparameter(key) && !std::exchange(has_warned_, true))
        host_.record_event("warning",
                           monitor_.name() + " is on a plateau, but the script has no learning rate that can be set.");
      const double rate = host_.hyperparameter(key).value_or(0);
      const double reduced = std::max(rate * options_["factor"].number(), least);
      if (rate <= least || !host_.set_hyperparameter(key, reduced)) continue;
      host_.record_event("learning_rate",
                         std::format("{} is on a plateau: {} = {:.4g}", monitor_.name(), key, reduced));
      state_.cooldown = options_["cooldown"].integer();
      state_.wait = 0;
    }
  }

  Host host_;
  Value options_;
  Monitor monitor_;
  std::vector<std::string> keys_;
  State state_;
  bool has_warned_ = false;
};

}  // namespace

ENGINE_CALLBACK(ReduceOnPlateau, "reduce_lr_on_plateau", "Lowers the learning rate when a metric has stopped improving")
