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

  static bool is_training(Kind kind) { return kind == Kind::training_batch || kind == Kind::training_summary; }

  void add(Kind kind, const std::string& text, const Metrics& metrics, EpochLabel label);
  /// The script has taken a step.
  void end_validation();
  /// Unless it `has_succeeded`, batches that were cut short are left out.
  void finish(bool has_succeeded);

  /// Those that are complete, for the caller to take.
  std::vector<Report> reports;
  /// The first validation has come after reports of training, which must no longer count. The caller resets it.
  bool has_changed_source = false;

 private:
  struct Group {
    std::map<std::string, std::vector<double>> values;
    Metrics running;  ///< the script's own averages so far
    EpochLabel label;
    std::optional<int64_t> batch;  ///< the latest line's number
    int64_t lines = 0;
    bool has_last_batch = false;

    /// One line alone may be a whole validation, made at that training batch.
    bool is_partial() const { return lines > 1 || batch.value_or(2) <= 1; }
  };

  void hold(Group& group, const std::string& text, const Metrics& metrics, EpochLabel label);
  void release(Group& group);

  Group training_;
  Group validation_;
  EpochLabel training_label_;
  bool has_more_than_training_ = false;
  bool has_reported_ = false;
};

}  // namespace command
