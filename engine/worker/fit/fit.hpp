#pragma once

#include "run/scorer.hpp"
#include "worker/fit/checkpointer.hpp"
#include "worker/monitoring/memory_account.hpp"
#include "worker/monitoring/watchdog.hpp"

namespace engine {

/// One attempt at a run: the fit loop, and the services that plugins call from inside it.
class Fit final : private TrainingServices {
 public:
  Fit(const wire::Job& job, SupervisorChannel& channel, Host& host, Model& model, Chain& chain);
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;
  ~Fit() override { host_.attach(nullptr); }

  wire::Ended run();

 private:
  // fit.cpp: the loop
  void start();
  void loop();
  void begin_epoch();
  void train_step();
  void end_training();
  void validation_step();
  void end_epoch();
  void count_epoch();
  void save_ending();
  const StopRequest* due_stop() const;
  bool is_exhausted() const;
  void tick();
  void measure();
  void checkpoint(size_t keep);
  void send_progress();
  void check_surroundings();

  // fit_reports.cpp: recording metrics
  void read_training_metrics();
  void report_within_epoch(bool is_in_step);
  void record_report(int64_t epoch, int64_t step);
  void send_report(bool is_last);
  void fail_if_diverged(const StopRequest& ending);

  // fit_services.cpp: what commands and plugins ask of it
  void handle_commands();
  void obey(const wire::Command& command);
  void add_stop(const StopRequest& request);
  void fail_with_exception();
  bool has_steady_weights() const { return model_.saves() && began_ && (!mid_step_ || at_report_); }
  bool may_save();
  const json::object& metrics() override;
  void set_metric(std::string_view name, double value) override;
  const std::map<std::string, double>& hyperparameters() override { return state_.hyperparameters; }
  engine_status set_hyperparameter(const std::string& key, double value) override;
  engine_status snapshot_weights(const std::string& tag) override;
  engine_status restore_weights(const std::string& tag) override;
  engine_status save_weights(const std::string& path) override;
  engine_status visit_weights(const engine_writer& visitor) override;
  void request_stop(const engine_stop& request) override;
  uint64_t reserve_memory(uint64_t bytes) override { return memory_.reserve(bytes); }

  const wire::Job& job_;
  SupervisorChannel& channel_;
  Host& host_;
  Model& model_;
  Chain& chain_;
  const json::value& settings_;
  LoopState state_;
  Checkpointer checkpointer_;
  MemoryAccount memory_;
  Watchdog watchdog_;
  Scorer scorer_;

  engine_plan plan_{};
  int64_t max_steps_ = 0;
  std::vector<Change> changes_to_replay_;
  std::vector<StopRequest> stops_;
  std::optional<wire::Ended> failure_;
  bool began_ = false;
  bool mid_step_ = false;
  bool at_report_ = false;  ///< within an epoch: the weights may be saved, but it is no place to resume from
  int64_t last_shown_ = 0;  ///< the number of the last report that was written to the log
  bool has_restored_ = false;
  bool validation_begun_ = false;
  bool metrics_are_stale_ = false;
  bool about_to_save_ = false;
  bool measured_ = false;
  bool is_pause_ = false;  ///< the suspension that was asked for is to be followed by a resume
  int64_t steps_this_attempt_ = 0;

  Clock::time_point last_tick_ = Clock::now();
  Seconds step_began_{};
  Seconds step_time_{};
  Seconds next_progress_{};
  Seconds next_checkpoint_{};
  Seconds next_look_around_{};
};

engine_stop to_abi(const StopRequest& request);

}  // namespace engine
