#pragma once

#include "worker/fit/checkpointer.hpp"
#include "worker/fit/command_handler.hpp"
#include "worker/fit/hyperparameters.hpp"
#include "worker/fit/program_link.hpp"
#include "worker/fit/report_recorder.hpp"
#include "worker/fit/save_guard.hpp"
#include "worker/monitoring/step_timer.hpp"
#include "worker/monitoring/watchdog.hpp"

namespace engine {

/// One attempt at a run: the fit loop. It passes on the services that plugins call from inside it.
class Fit final : private TrainingServices {
 public:
  Fit(const wire::Job& job, SupervisorChannel& channel, Host& host, Model& model, Chain& chain);
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;
  ~Fit() override { host_.attach(nullptr); }

  wire::Ended run();

 private:
  void start();
  void loop();
  void begin_epoch();
  void train_step();
  void end_training();
  void validation_step();
  void end_epoch();
  void count_epoch();
  void report_within_epoch(bool is_in_step);
  void record_report(int64_t epoch, int64_t step);
  void save_ending();
  void fail_if_diverged(const StopRequest& ending);
  const StopRequest* due_stop() const;
  bool is_ending() const { return due_stop() != nullptr && due_stop()->outcome != wire::Outcome::suspend; }
  bool is_exhausted() const;
  void measure();
  Seconds checkpoint_period() const;
  void checkpoint(size_t keep);
  bool is_resumable() const;
  /// That cannot wait for the next progress: until the supervisor hears it, it refuses a pause.
  bool has_become_resumable() const { return !was_resumable_ && is_resumable(); }
  void send_progress();
  void check_files();
  void finish_step();
  void add_results(wire::Ended& ended);

  // In fit_sequence.cpp.
  void restore_fit(bool is_extended);
  bool waits_for_fit(const StopRequest& request) const;
  /// False if the request ends the whole run.
  bool cut_fit_short(StopRequest request);
  void begin_fit();
  void end_fit();
  void leave_last_fit();
  /// As where a script calls fit(epochs=1) in a loop, so that more is likely to come.
  bool is_fit_per_epoch() const { return state_.fit.number > 1 && state_.fit.epochs == 1; }

  const json::value& setting(std::string_view key) const { return member(member(host_.experiment(), "fit"), key); }

  const json::object& metrics() override { return reports_.metrics(); }
  void set_metric(std::string_view name, double value) override { put_metric(reports_.metrics(), name, value); }
  const std::map<std::string, double>& hyperparameters() override { return state_.hyperparameters; }
  engine_status set_hyperparameter(const std::string& key, double value) override {
    return hyperparameters_.set(key, value);
  }
  engine_status snapshot_weights(const std::string& tag) override;
  engine_status restore_weights(const std::string& tag) override;
  engine_status save_weights(const std::string& path) override;
  engine_status visit_weights(const engine_writer& visitor) override;
  engine_status set_weights(const engine_reader& weights) override;
  void request_stop(const engine_stop& request) override { stops_.add_from_plugin(request); }
  uint64_t reserve_memory(uint64_t bytes) override { return memory_.reserve(bytes); }

  const wire::Job& job_;
  SupervisorChannel& channel_;
  Host& host_;
  Model& model_;
  Chain& chain_;
  LoopState state_;

  Checkpointer checkpointer_{job_, host_, model_, chain_, state_};
  MemoryAccount memory_{job_, channel_, host_, model_};
  Watchdog watchdog_{job_, channel_, host_, model_};
  StepTimer timer_{channel_};
  RunClock clock_{state_, host_.run()};
  StopRequests stops_{chain_, memory_, state_};
  SaveGuard guard_{job_, host_, model_, chain_, stops_, state_};
  Hyperparameters hyperparameters_{host_, model_, state_};
  StepLog steps_{channel_, host_, chain_, state_};
  ReportRecorder reports_{job_, channel_, host_, model_, chain_, clock_, steps_, state_};
  ProgramLink program_{job_, host_, steps_, hyperparameters_, stops_, memory_, clock_, state_};
  CommandHandler commands_{job_, channel_, chain_, memory_, state_};

  engine_plan plan_{};
  int64_t max_steps_ = 0;
  bool validation_begun_ = false;
  bool is_measured_ = false;
  bool has_validated_ = false;
  bool has_left_fits_ = false;
  bool was_resumable_ = false;  ///< at the last progress
  Seconds step_began_{};
  Seconds next_progress_{};
  Seconds next_checkpoint_{};
  Seconds next_file_check_{};
};

}  // namespace engine
