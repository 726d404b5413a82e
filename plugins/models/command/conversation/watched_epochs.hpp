#pragma once

#include "../invocation.hpp"
#include "../output/output_reader.hpp"
#include "epoch_metrics.hpp"

namespace command {

/// Gives the fit loop the reports of a program that does not say where its epochs end. Its last planned epoch is held
/// open until it exits or reports another, so that nothing is missed.
class WatchedEpochs {
 public:
  WatchedEpochs(engine_sdk::Host host, const Invocation& invocation, OutputReader& reader, EpochMetrics& metrics)
      : host_(host), invocation_(invocation), reader_(reader), metrics_(metrics) {}

  /// An ENGINE_REPORTED answer, ENGINE_EPOCH_DONE or ENGINE_FIT_BEGAN; nothing if there is no report to take yet.
  std::optional<uint32_t> next(bool has_exited);
  /// After the run's last epoch.
  bool reports_another_epoch();
  /// As for another fold: the reports to come are another fit's, with as many epochs. True if that ends an epoch.
  bool begin_model();

  bool holds_last_epoch = false;

 private:
  bool ends_by_itself() const;
  bool has_two_more_epochs() const;

  engine_sdk::Host host_;
  const Invocation& invocation_;
  OutputReader& reader_;
  EpochMetrics& metrics_;
  bool has_new_model_ = false;
  int64_t earlier_models_epochs_ = 0;
};

inline void plan_epochs(engine_sdk::Host host, int64_t epochs) {
  host.set_hyperparameter("fit.epochs", static_cast<double>(epochs));
}

}  // namespace command
