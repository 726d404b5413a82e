#pragma once

#include <set>

#include "../output/output_reader.hpp"
#include "client.hpp"
#include "epoch_metrics.hpp"

namespace command {

/// What a script logs by step. Every value goes to the run's curves. The latest of each joins the next report, and a
/// monitored or validation metric makes one.
class LoggedMetrics {
 public:
  LoggedMetrics(engine_sdk::Host host, OutputReader& reader, EpochMetrics& epoch_metrics);

  /// Who says where the epochs end.
  enum class Loop { unseen, sdk, framework };
  Loop loop = Loop::unseen;
  bool counts_steps = false;  ///< the program tells of each

  /// A "log", "tracked", "validated" or "trace" message.
  void take(const Message& message);
  /// In a loop that is unseen: reports what it has logged as it validated, if anything. A metric that came for each
  /// batch counts by its mean.
  bool end_validation();

  /// For a loop that is seen: whether what has been logged since the last call makes a report.
  bool take_report() { return std::exchange(has_report_, false); }

  /// In a loop that is unseen: printed values wait while the script may yet log the same.
  void expect_a_source() { expects_a_source_ = true; }
  bool releases_printed();

  bool has_taken_any() const { return has_taken_any_; }

  void save(const engine_sdk::Writer& writer) const;
  void load(const engine_sdk::Reader& reader);

 private:
  void add_row(int64_t step, const Metrics& metrics);
  bool is_report(const std::string& name) const;
  void keep_latest(const Metrics& metrics);
  void take_from_unseen_loop(int64_t step, Metrics metrics);

  engine_sdk::Host host_;
  OutputReader& reader_;
  EpochMetrics& epoch_metrics_;
  std::vector<std::string> monitored_;
  int64_t unnumbered_rows_ = 0;
  std::map<std::string, int> overflows_;                ///< values in a row that are not finite
  std::vector<std::pair<int64_t, Metrics>> validated_;  ///< since the last step, by its own steps
  bool has_report_ = false;
  bool has_taken_any_ = false;
  bool expects_a_source_ = false;
  bool goes_by_printed_ = false;

  // Of the report that ended the last epoch, in a loop that is unseen.
  std::set<std::string> names_in_epoch_;
  int64_t its_own_step_ = -1;
  int64_t its_run_step_ = -1;
};

}  // namespace command
