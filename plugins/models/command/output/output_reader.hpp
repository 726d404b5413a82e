#pragma once

#include <cmath>
#include <engine_sdk/host.hpp>
#include <engine_sdk/state.hpp>
#include <utility>

#include "batch_lines.hpp"
#include "journal.hpp"

namespace command {

/// From a watched program's lines to its reports. A progress bar shows a metric many times over, so only its last value
/// in each epoch is taken, and only for a metric that the program does not print as a line too.
class OutputReader {
 public:
  explicit OutputReader(engine_sdk::Host host);

  /// Without metric_patterns it looks for the monitored names, until the program reports them in a better way.
  bool has_patterns() const { return has_patterns_; }
  bool is_idle() const { return patterns_.empty(); }
  void stop_looking();
  /// Forgets the reports that have not been taken.
  void discard();
  std::vector<std::string> names() const { return patterns_.names(); }
  const std::string& monitor() const { return epochs_.monitor(); }
  int64_t count(const std::string& name) const { return epochs_.count(name); }
  /// One that was not printed, and joins those that were.
  void add(Report report);
  std::deque<Report>& reports() { return epochs_.reports; }

  void read(const std::string& line, bool is_redraw);
  /// The program has taken a step, so its validation is over. True if that makes a report.
  bool end_validation();
  /// Whether the reports from here on are of validation, and the earlier ones were of training. It says so once.
  bool take_change_of_source() { return std::exchange(batches_.has_changed_source, false); }
  /// The program has been stopped. What it had printed in full is kept for its resume.
  void settle();
  /// The program has exited, or has said that an epoch is over.
  void finish(bool has_succeeded);

  /// For a program that keeps its own checkpoint. The reports of earlier attempts come first, but for those that a
  /// checkpoint of the engine's says it has taken.
  void keep_journal();
  void save(const engine_sdk::Writer& writer) const;
  void load(const engine_sdk::Reader& reader);

  /// Whether `report`, which comes after `planned` epochs, is surely of another, and is not just one more step's.
  bool is_surely_an_epoch(const Report& report, int64_t planned) const;
  /// Throws if a number could not be read, and warns of patterns that found nothing.
  void account_for_patterns() const;

 private:
  struct Bar {
    Metrics metrics;
    EpochLabel label;
    bool is_finished = false;
  };

  void read_text(const std::string& line, bool is_redraw);
  void write_journal(size_t from);
  void read_bar(const std::string& text, bool is_finished);
  void read_line(const std::string& text);
  EpochLabel follow_label(const std::string& text, bool has_metrics);
  void take_bar();
  void take_batches();
  void drop_echoes(Metrics& metrics, const std::string& text, bool begins_epoch);

  engine_sdk::Host host_;
  bool has_patterns_;
  MetricPatterns patterns_;
  Epochs epochs_;
  EpochLabel heading_;  ///< from a line such as "Epoch 3/10", for the lines under it
  bool counts_from_zero_ = false;
  EpochLabel latest_label_;
  Bar bar_;
  BatchLines batches_;
  bool sees_steps_ = false;
  Metrics last_from_bar_;
  struct Printed {
    int64_t lines = 0;
    double last = 0;
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
  };
  std::map<std::string, Printed> printed_;
  bool has_warned_ = false;
  std::optional<Journal> journal_;
  int64_t resumed_after_ = 0;  ///< epochs
};

}  // namespace command
