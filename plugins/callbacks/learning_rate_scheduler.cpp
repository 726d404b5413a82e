#include <cmath>
#include <engine_sdk/callback.hpp>
#include <numbers>

#include "learning_rates.hpp"

namespace {

using namespace engine_sdk;

/// The formulas are those of keras.optimizers.schedules, as a share of the starting rate.
class Schedule {
 public:
  explicit Schedule(const Value& options)
      : name_(options["schedule"].string()),
        decay_rate_(options["decay_rate"].exists() ? options["decay_rate"].number() : 1),
        decay_steps_(options["decay_steps"].exists() ? options["decay_steps"].number() : 0),
        warmup_steps_(options["warmup_steps"].number()),
        alpha_(options["alpha"].number()),
        staircase_(options["staircase"].boolean() || name_ == "step") {}

  /// `length` is the whole run's, in the same unit as `time`.
  double share_at(double time, double length) const {
    // It starts above zero, so that the first epoch or step is not wasted.
    if (time < warmup_steps_) return (time + 1) / warmup_steps_;
    time -= warmup_steps_;
    if (name_ == "cosine") {
      const double span = decay_steps_ > 0 ? decay_steps_ : std::max(length - warmup_steps_, 1.0);
      return alpha_ + ((1 - alpha_) * (1 + std::cos(std::numbers::pi * std::min(time / span, 1.0))) / 2);
    }
    double periods = time / std::max(decay_steps_, 1.0);
    if (staircase_) periods = std::floor(periods);
    if (name_ == "inverse_time") return 1 / (1 + (decay_rate_ * periods));
    return name_ == "constant" ? 1 : std::pow(decay_rate_, periods);
  }

 private:
  std::string name_;
  double decay_rate_;
  double decay_steps_;
  double warmup_steps_;
  double alpha_;
  bool staircase_;
};

class Scheduler {
 public:
  static Params options() {
    return {
        param::choice("schedule", "How the rate falls; constant is for a warm-up alone",
                      {"step", "exponential", "inverse_time", "cosine", "constant"})
            .required(),
        param::choice("interval", "Whether the steps below are epochs or batches", {"epoch", "batch"})
            .or_else("'epoch'"),
        param::number("decay_rate", "For step, exponential and inverse_time").within("(0, inf)"),
        param::integer("decay_steps", "Steps for one decay: 1 by default, and for cosine the rest of the run")
            .within("[1, inf)"),
        param::boolean("staircase", "Fall only after each whole decay_steps").or_else("false"),
        param::number("alpha", "For cosine, the last rate as a share of the first").within("[0, 1]").or_else("0.0"),
        param::integer("warmup_steps", "First rise in a straight line, over this many steps")
            .within("[0, inf)")
            .or_else("0"),
        callbacks::optimizer_option(),
    };
  }

  static void check(Host host, const Value& options) {
    const std::string schedule = options["schedule"].string();
    const Value rate = options["decay_rate"];
    const bool decays = schedule != "cosine" && schedule != "constant";
    if (decays && !rate.exists())
      rate.reject("the schedule '" + schedule + "' needs this key, such as decay_rate = 0.5.");
    if (!decays && rate.exists()) rate.reject("the schedule '" + schedule + "' has no use for this key. Remove it.");
    callbacks::learning_rate_keys(host, options);
  }

  Scheduler(Host host, const Value& options)
      : host_(host), schedule_(options), by_batch_(options["interval"].string() == "batch") {
    for (auto& key : callbacks::learning_rate_keys(host, options)) {
      const double rate = host.hyperparameter(key).value_or(0);
      rates_.push_back({std::move(key), {rate, 1, rate}});
    }
    if (by_batch_ && host.run().steps_per_epoch == 0 && options["schedule"].string() == "cosine" &&
        !options["decay_steps"].exists()) {
      options["decay_steps"].reject("this key is needed, since the model does not say how many steps an epoch has.");
    }
  }

  void on_epoch_begin() {
    if (!by_batch_) apply(host_.run().epoch - host_.run().earlier_epochs, epochs());
  }

  void on_batch_begin() {
    if (by_batch_) apply(host_.run().step - host_.run().earlier_steps, epochs() * host_.run().steps_per_epoch);
  }

  void save(const Writer& writer) const {
    for (const Rate& rate : rates_) writer.value(rate.key, rate.state);
  }

  void load(const Reader& reader) {
    for (Rate& rate : rates_) reader.value(rate.key, rate.state);
  }

 private:
  struct State {
    double base;
    double share;
    double last_set;
  };
  struct Rate {
    std::string key;
    State state;
  };

  int64_t epochs() const { return host_.run().epochs - host_.run().earlier_epochs; }

  void apply(int64_t time, int64_t length) {
    const double share = schedule_.share_at(static_cast<double>(time), static_cast<double>(length));
    const bool is_another_fit = std::exchange(fit_, host_.run().fit) != host_.run().fit;
    for (auto& [key, state] : rates_) {
      if (is_another_fit) state = {0, 1, -1};
      // `engine set` or another callback has changed it: the schedule goes on from there, and does not undo that.
      const double current = host_.hyperparameter(key).value_or(0);
      if (current != state.last_set && state.share > 0) state.base = current / state.share;
      state = {state.base, share, state.base * share};
      host_.set_hyperparameter(key, state.last_set);
    }
  }

  Host host_;
  Schedule schedule_;
  bool by_batch_;
  int64_t fit_ = host_.run().fit;
  std::vector<Rate> rates_;
};

}  // namespace

ENGINE_CALLBACK(Scheduler, "learning_rate_scheduler", "Changes the learning rate on a schedule")
