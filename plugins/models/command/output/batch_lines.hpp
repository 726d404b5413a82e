#pragma once

#include "epochs.hpp"

namespace command {

/// The lines that a validation prints for its batches, as in "Test: [10/40] val_loss 0.3". The luckiest batch is no
/// score, so they are held until the validation is over.
class BatchLines {
 public:
  /// False if `text` counts no batches. Call take() first if it has another label.
  bool hold(const std::string& text, const Metrics& metrics, EpochLabel label);
  bool are_of_another_epoch(EpochLabel label) const { return label && label_ && label != label_; }
  /// For when a line sums up the validation. One line alone may be a whole validation, made at that training batch.
  void forget_if_partial();
  /// Their means, if any are held.
  std::optional<Report> take();

 private:
  std::map<std::string, std::vector<double>> values_;
  EpochLabel label_;
  bool are_partial_ = false;
};

}  // namespace command
