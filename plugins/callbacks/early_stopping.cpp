#include <engine_sdk/callback.hpp>
#include <engine_sdk/monitor.hpp>

namespace {

using namespace engine_sdk;

class EarlyStopping {
 public:
  static Params options() {
    return Monitor::with_options({
        param::number("min_delta", "A smaller change is no improvement").or_else("0.0"),
        param::integer("patience", "Reports of the metric without improvement before it stops")
            .within("[0, inf)")
            .or_else("0"),
        param::number("baseline", "Only an improvement that also beats this restarts the count"),
        param::boolean("restore_best_weights", "End with the weights of the best epoch").or_else("false"),
        param::integer("start_from_epoch", "Ignore the epochs before this one, counted from 0")
            .within("[0, inf)")
            .or_else("0"),
        param::integer("verbose", "Accepted as in Keras; the run's message always says why it stopped").or_else("0"),
    });
  }

  EarlyStopping(Host host, const Value& options)
      : host_(host),
        monitor_(host, options),
        min_delta_(std::abs(options["min_delta"].number())),
        patience_(options["patience"].integer()),
        first_epoch_(options["start_from_epoch"].integer()),
        restores_(options["restore_best_weights"].boolean()),
        state_{.best = monitor_.worst()} {
    if (options["baseline"].exists()) baseline_ = options["baseline"].number();
  }

  void on_epoch_end() {
    const int64_t epoch = host_.run().epoch - host_.run().earlier_epochs;
    const auto current = monitor_.read();
    if (!current || epoch < first_epoch_) return;
    const bool is_first = epoch == 0 && !std::exchange(has_read_, true);
    ++state_.wait;
    if (monitor_.improves(*current, state_.best, min_delta_)) {
      state_.best = *current;
      if (restores_) host_.snapshot_weights("best");
      if (!baseline_ || monitor_.improves(*current, *baseline_, min_delta_)) state_.wait = 0;
    } else if (state_.wait >= patience_ && !is_first) {
      const std::string unit = monitor_.is_sparse() || epoch < state_.wait - 1 ? " report" : " epoch";
      host_.request_stop(ENGINE_FINISH, ENGINE_AT_EPOCH_END, "early_stopping",
                         monitor_.name() + " did not improve on its " + monitor_.superlative() + " for " +
                             std::to_string(state_.wait) + unit + (state_.wait == 1 ? "." : "s."));
    }
  }

  void on_train_end(const engine_stop& ending) const {
    monitor_.finish(ending);
    if (restores_ && ending.outcome == ENGINE_FINISH) host_.restore_weights("best");
  }

  void save(const Writer& writer) const { writer.value("state", state_); }
  void load(const Reader& reader) { reader.value("state", state_); }

 private:
  struct State {
    double best = 0;
    int64_t wait = 0;
  };

  Host host_;
  Monitor monitor_;
  double min_delta_;
  int64_t patience_;
  int64_t first_epoch_;
  bool restores_;
  std::optional<double> baseline_;
  State state_;
  bool has_read_ = false;
};

}  // namespace

ENGINE_CALLBACK(EarlyStopping, "early_stopping", "Ends the run when a metric has stopped improving")
