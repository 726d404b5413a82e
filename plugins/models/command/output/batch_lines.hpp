#pragma once

#include <vector>

#include "epochs.hpp"

namespace command {

/// Sorts out the lines that give the monitored metric in a loop whose steps are seen, so that no lucky batch becomes
/// its score. As with Acc@1 in PyTorch's ImageNet example, one name may be printed for training batches, for validation
/// batches and in a summary. The last of those that a script has is the one that counts, and batches count by their
/// mean.
class BatchLines {
 public:
  enum class Kind { ordinary, validation_batch, training_batch, training_summary };

  /// `is_held_out` is for a metric whose name says that it is a validation's.
  static Kind kind_of(const std::string& text, bool has_label, bool is_held_out);

  void add(Kind kind, const std::string& text, const Metrics& metrics, EpochLabel label);
  /// The script has taken a step.
  void end_validation();
  void finish();

  /// Those that are complete, for the caller to take.
  std::vector<Report> reports;

 private:
  struct Group {
    std::map<std::string, std::vector<double>> values;
    Metrics running;  ///< the script's own averages so far
    EpochLabel label;
    bool is_partial = false;  ///< one line alone may be a whole validation, made at that training batch
  };

  void hold(Group& group, const std::string& text, const Metrics& metrics, EpochLabel label);
  void release(Group& group);

  Group training_;
  Group validation_;
  EpochLabel training_label_;
  bool has_more_than_training_ = false;
};

}  // namespace command
