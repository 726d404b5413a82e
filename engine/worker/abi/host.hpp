#pragma once

#include <engine_sdk/abi.h>

#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "data/dataset.hpp"
#include "plugin/warm_interpreter.hpp"
#include "worker/failure.hpp"
#include "worker/supervisor_channel.hpp"

namespace engine {

/// The services that exist only while a run is under way. Each may throw; abi.h says what each is for.
class RunServices {
 public:
  virtual ~RunServices() = default;

  virtual void request_stop(const engine_stop& request) = 0;
  virtual uint64_t reserve_memory(uint64_t bytes) = 0;
};

/// And those that exist only if it trains.
class TrainingServices : public RunServices {
 public:
  virtual const json::object& metrics() = 0;
  virtual void set_metric(std::string_view name, double value) = 0;
  virtual const std::map<std::string, double>& hyperparameters() = 0;
  virtual engine_status set_hyperparameter(const std::string& key, double value) = 0;
  virtual engine_status snapshot_weights(const std::string& tag) = 0;
  virtual engine_status restore_weights(const std::string& tag) = 0;
  virtual engine_status save_weights(const std::string& path) = 0;
  virtual engine_status visit_weights(const engine_writer& visitor) = 0;
  virtual engine_status set_weights(const engine_reader& weights) = 0;
};

/// And those for a model that stands in for another program.
class ProgramServices {
 public:
  virtual ~ProgramServices() = default;

  virtual void attached(const Attachment& attachment) = 0;
  virtual void settings(json::object values) = 0;
  virtual void did_not_arrive(const std::string& key, const std::string& message) = 0;
  virtual void observe(const std::string& key, double value) = 0;
  virtual void log(int64_t step, json::object metrics) = 0;
  virtual void summarize(std::string_view name, double value, bool overrides) = 0;
  virtual void plan_fit(int64_t epochs, int64_t steps_per_epoch) = 0;
  virtual bool fit_is_over() const = 0;
  virtual void leave_fits() = 0;
  virtual void share_card(engine_program_card& card) = 0;
};

/// A plugin's figure, held to what can be added up without overflowing.
inline Bytes plausible(uint64_t bytes) { return Bytes(std::min(bytes, uint64_t{1} << 56U)); }

/// What plugins are given as their engine_host.
class Host {
 public:
  Host(const wire::Job& job, SupervisorChannel& channel);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() = default;

  const engine_host* abi() const { return &abi_; }
  const json::value& experiment() const { return experiment_; }
  /// What plugins see of the run's progress. The fit loop keeps it current.
  engine_run& run() { return run_; }

  /// Still to be opened. What it has to say as it decodes is passed on.
  Dataset& add_data(const fs::path& pins);
  const Dataset* data() const { return data_.get(); }
  void depend_on_file(const std::string& path);
  void depend_on(const std::string& name, const std::string& hash) { file_hashes_[name] = hash; }
  void count_own_rows(const std::string& split, int64_t rows) { own_shapes_[split + ".rows"] = json::array{rows}; }
  /// The shapes of the data, and under "files" a hash of it and of each file that a plugin said it depends on.
  json::object inputs() const;
  ProgramDescription& program() { return program_; }
  const ProgramDescription& program() const { return program_; }
  bool runs_a_program() const { return runs_a_program_; }
  void attach(TrainingServices* services) { attach_without_training(services_ = services); }
  void attach_without_training(RunServices* services) {
    const std::scoped_lock lock(reserving_);
    run_services_ = services;
  }

  /// For a script with frozen code: its Mirror's root, and where a path of the project is for it.
  std::string mirror_root;
  std::function<std::string(const std::string&)> path_in_run = std::identity();
  std::string python_client;
  WarmStart warm_start;
  std::string last_answer;  ///< the text that a service last gave
  ProgramServices* program_services = nullptr;
  SupervisorChannel& channel() { return channel_; }

  void record_event(const std::string& kind, const std::string& message);
  /// Writes a line of the engine's own to the run's log.
  static void log(const std::string& line);

  /// Throws what the plugin said, if `status` is an error. A callback's key paths start at `scope`.
  void expect_ok(engine_status status, const std::string& plugin, const std::string& scope = {}) {
    if (is_a_fork) exit_fork();
    if (status != ENGINE_OK) throw_failure(status, plugin, scope);
  }

  /// Runs `body` on a plugin's behalf: an exception becomes the error that the plugin is about to pass on.
  template <class Body>
  engine_status serve(Body&& body) noexcept {
    try {
      return std::forward<Body>(body)();
    } catch (...) {
      return keep_current_exception();
    }
  }

 private:
  [[noreturn]] void throw_failure(engine_status status, const std::string& plugin, const std::string& scope);
  [[noreturn]] static void exit_fork();
  engine_status keep_current_exception() noexcept;
  void provide_services();
  void provide_extensions();
  void provide_training_services();

  /// In a child that a plugin has forked. If that returned from its hook, the run would go on twice.
  static inline bool is_a_fork = false;

  std::shared_mutex reserving_;  ///< a plugin's thread may still ask for memory as the run ends
  SupervisorChannel& channel_;
  json::value experiment_;
  std::string name_;

  std::vector<engine_device> devices_;
  std::vector<const engine_device*> device_list_;
  engine_run run_{};
  engine_host abi_{};
  std::unique_ptr<Dataset> data_;
  json::object file_hashes_;
  json::object own_shapes_;
  ProgramDescription program_;
  bool runs_a_program_ = false;
  bool is_probe_;
  RunServices* run_services_ = nullptr;
  TrainingServices* services_ = nullptr;

  std::string error_;
  std::string error_key_;
  bool is_the_disks_error_ = false;
  wire::Shortage shortage_;
};

}  // namespace engine
