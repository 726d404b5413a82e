#pragma once

#include <engine_sdk/model.hpp>
#include <memory>
#include <string>
#include <vector>

namespace engine_sdk {

class TorchModel;

namespace detail {

/// Makes a TorchModel into a model as <engine_sdk/model.hpp> wants one.
class Trainer {
 public:
  using Factory = std::shared_ptr<TorchModel> (*)(Host);

  static Params sections(Params model_keys, const std::vector<std::string>& optimizers);
  static void check(Host host, const std::vector<std::string>& optimizers, bool several_inputs, bool uses_target);
  static uint64_t flags();
  static const char* runtime();

  Trainer(Host host, const std::vector<std::string>& optimizers, Factory make);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  Plan plan() const;
  void begin(uint32_t phase);
  uint32_t step(uint32_t phase);
  void metrics(uint32_t phase, const MetricSink& sink);
  void rehearse();
  void predict(const std::string& output, int64_t first_row, int64_t rows, const Writer& writer);
  void set_hyperparameter(const std::string& key, double value);
  void save(uint32_t part, const Writer& writer);
  void load(uint32_t part, const Reader& reader);
  MemoryUsage memory_usage(int32_t device) const;
  void set_memory_limit(int32_t device, uint64_t bytes);

 private:
  class Session;

  Host host_;
  std::unique_ptr<Session> session_;
};

}  // namespace detail
}  // namespace engine_sdk
