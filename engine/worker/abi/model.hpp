#pragma once

#include "checkpoint/safetensors.hpp"
#include "data/csv_layout.hpp"
#include "plugin/library.hpp"
#include "worker/abi/host.hpp"

namespace engine {

class ArrayVisitor;

/// The model plugin, with missing hooks skipped and errors thrown.
class Model {
 public:
  Model(const wire::Job& job, Host& host, SupervisorChannel& channel);

  const std::string& name() const { return name_; }
  bool uses_data() const { return (library_.model.flags & ENGINE_MODEL_USES_DATA) != 0; }
  bool infers_from_own_data() const { return library_.own_data.rows != nullptr; }
  const Directions& directions() const { return library_.directions; }
  bool loads() const { return library_.model.load != nullptr; }
  bool saves() const;
  bool counts_memory() const { return library_.memory.usage != nullptr; }

  void check();
  engine_plan create();
  void begin(uint32_t phase);
  uint32_t step(uint32_t phase);
  /// Adds that phase's metrics to `into`.
  void read_metrics(uint32_t phase, json::object& into);
  void rehearse();
  bool set_hyperparameter(const std::string& key, double value);
  void end(const engine_stop& ending);

  void save(uint32_t part, SafetensorsWriter& file, const std::string& prefix);
  void load(uint32_t part, SafetensorsReader& file, const std::string& prefix);
  void load_weights(const engine_reader& reader);
  void visit_weights(ArrayVisitor& visitor);

  /// What it can predict, the default first.
  std::vector<std::string> outputs() const;
  void predict(const std::string& output, int64_t first_row, int64_t rows, ArrayVisitor& visitor);

  /// For one that reads its own data: how many rows it has to evaluate or predict, and how they look in a .csv file.
  int64_t given_rows();
  CsvLayout csv_layout(const std::string& output);

  /// The most on any of its devices.
  engine_memory_usage memory_usage();
  uint64_t mean_memory_held();
  void set_memory_limit(Bytes limit);

 private:
  void expect_ok(engine_status status) { host_.expect_ok(status, name_); }

  Host& host_;
  SupervisorChannel& channel_;
  Library library_;
  std::string name_;
  int32_t devices_;
  void* self_ = nullptr;
  bool created_ = false;
};

/// Adds a metric, unless its name is one that the engine cannot keep.
void put_metric(json::object& metrics, std::string_view name, double value);

}  // namespace engine
