#pragma once

#include <engine_sdk/model.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace engine_sdk {

class OwnData;
class TorchModel;

namespace detail {

/// Makes a TorchModel into a model as <engine_sdk/model.hpp> wants one.
class Trainer {
 public:
  using Factory = std::shared_ptr<TorchModel> (*)(Host);

  struct Keys {
    Params model;
    std::optional<Params> own_data;
    Params fit;
  };

  static Params sections(Keys keys, const std::vector<std::string>& optimizers);
  static void check_optimizers(Host host, const std::vector<std::string>& optimizers);
  static void refuse_live_keys(const Params& keys);
  static void check_data(Host host, bool several_inputs, bool uses_target);
  static void check_own_data(Host host, const OwnData& data);
  static uint64_t flags();
  static const char* runtime();

  /// `own_data` is null for the engine's.
  Trainer(Host host, const std::vector<std::string>& optimizers, Factory make, const OwnData* own_data);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  Plan plan() const;
  void begin(uint32_t phase);
  uint32_t step(uint32_t phase);
  void metrics(uint32_t phase, const MetricSink& sink);
  void rehearse();
  void end(const engine_stop& ending);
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
