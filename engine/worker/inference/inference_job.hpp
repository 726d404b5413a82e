#pragma once

#include "worker/abi/chain.hpp"
#include "worker/monitoring/memory_account.hpp"
#include "worker/monitoring/step_timer.hpp"
#include "worker/monitoring/watchdog.hpp"

namespace engine {

/// One attempt at `engine evaluate` or `engine predict`: one pass over some data, which can be stopped at any batch.
class InferenceJob final : private RunServices {
 public:
  InferenceJob(const wire::Job& job, const Inference& inference, SupervisorChannel& channel, Host& host, Model& model,
               Chain& chain);
  InferenceJob(const InferenceJob&) = delete;
  InferenceJob& operator=(const InferenceJob&) = delete;
  ~InferenceJob() override { host_.attach(nullptr); }

  wire::Ended run();

 private:
  void start();
  void evaluate();
  void predict();
  /// Handles commands, and reports how it is going. False once it has been told to stop.
  bool keep_running();
  void count_step();
  void send_progress();
  void finish(const json::object& metrics, const std::string& message);
  void request_stop(const engine_stop& request) override;
  uint64_t reserve_memory(uint64_t bytes) override { return memory_.reserve(bytes); }

  const wire::Job& job_;
  const Inference& inference_;
  SupervisorChannel& channel_;
  Host& host_;
  Model& model_;
  Chain& chain_;
  const Dataset* data_;  ///< null if the model reads its own
  Fd lock_;
  MemoryAccount memory_;
  Watchdog watchdog_;
  StepTimer timer_{channel_};

  engine_plan plan_{};
  std::optional<wire::Ended> ending_;
  int64_t step_ = 0;
  int64_t steps_ = 0;
  Seconds earlier_attempts_{};
  Clock::time_point began_ = Clock::now();
  Clock::time_point last_step_;
  Clock::time_point last_progress_;
};

/// What the model is to predict. Throws if it cannot.
std::string output_for(const Inference& inference, const Model& model);

}  // namespace engine
