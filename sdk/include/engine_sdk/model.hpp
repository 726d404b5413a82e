#pragma once

#include <engine_sdk/abi.h>

#include <engine_sdk/directions.hpp>
#include <engine_sdk/hook_check.hpp>
#include <engine_sdk/host.hpp>
#include <engine_sdk/own_data.hpp>
#include <engine_sdk/param.hpp>
#include <engine_sdk/state.hpp>
#include <memory>

// A model is a class with a constructor `(Host)` and these members; abi.h says what each does. A model written with
// libtorch uses <engine_sdk/torch/model.hpp> instead, which provides them all.
//
//   static Params sections();
//   Plan plan();
//   uint32_t step(uint32_t phase);
//
// and, optionally:
//
//   static uint64_t flags();          static const char* runtime();
//   static void check(Host);          static Directions directions();
//   void begin(uint32_t phase);       void metrics(uint32_t phase, const MetricSink&);
//   void rehearse();                  void set_hyperparameter(const std::string& key, double value);
//   void save(uint32_t part, const Writer&);          void load(uint32_t part, const Reader&);
//   bool can_save();                  void end(const engine_stop& ending);
//   MemoryUsage memory_usage(int32_t device);         void set_memory_limit(int32_t device, uint64_t bytes);
//   static std::vector<std::string> outputs(Host);
//   void predict(const std::string& output, int64_t first_row, int64_t rows, const Writer&);
//
// and, for `engine evaluate` and `engine predict` to take one that reads its own data:
//
//   int64_t given_rows();
//   void csv_header(const std::string& output, size_t count, const LineSink&);                  (optional, both)
//   void csv_lines(const std::string& output, int64_t row, std::span<const float> values, const LineSink&);

namespace engine_sdk {

struct Plan {
  int64_t steps_per_epoch = 0;
  int64_t validation_steps = 0;
};

struct MemoryUsage {
  uint64_t held = 0;
  uint64_t peak = 0;
};

class MetricSink {
 public:
  explicit MetricSink(const engine_metric_sink* sink) : sink_(sink) {}
  void put(const std::string& name, double value) const { sink_->put(sink_->context, name.c_str(), value); }

 private:
  const engine_metric_sink* sink_;
};

namespace detail {

template <class T>
engine_model model_table() {
  ENGINE_SDK_PUBLIC(flags);
  ENGINE_SDK_PUBLIC(directions);
  ENGINE_SDK_PUBLIC(rehearse);
  ENGINE_SDK_PUBLIC(set_hyperparameter);
  ENGINE_SDK_PUBLIC(can_save);
  ENGINE_SDK_PUBLIC(memory_usage);
  ENGINE_SDK_PUBLIC(outputs);
  ENGINE_SDK_PUBLIC(given_rows);
  ENGINE_SDK_PUBLIC(csv_lines);

  using Self = Instance<T>;
  engine_model table{};
  table.struct_size = sizeof table;
  table.create = [](const engine_host* host, engine_plan* plan, void** self) {
    return guarded(host, [&] {
      auto instance = std::make_unique<Self>(host);
      const Plan planned = instance->object.plan();
      plan->steps_per_epoch = planned.steps_per_epoch;
      plan->validation_steps = planned.validation_steps;
      *self = instance.release();
    });
  };
  table.destroy = Self::destroy;
  table.step = [](void* self, uint32_t phase, uint32_t* answer) {
    return Self::call(self, [&](T& t) { *answer = t.step(phase); });
  };
  if constexpr (requires { &T::flags; }) table.flags = T::flags();
  if constexpr (requires { &T::check; }) {
    table.check = [](const engine_host* host) { return guarded(host, [&] { T::check(Host(host)); }); };
  }
  if constexpr (requires { &T::begin; }) {
    table.begin = [](void* self, uint32_t phase) { return Self::call(self, [&](T& t) { t.begin(phase); }); };
  }
  if constexpr (requires { &T::metrics; }) {
    table.metrics = [](void* self, uint32_t phase, const engine_metric_sink* sink) {
      return Self::call(self, [&](T& t) { t.metrics(phase, MetricSink(sink)); });
    };
  }
  if constexpr (requires { &T::rehearse; }) {
    table.rehearse = [](void* self) { return Self::call(self, [](T& t) { t.rehearse(); }); };
  }
  if constexpr (requires { &T::set_hyperparameter; }) {
    table.set_hyperparameter = [](void* self, const char* key, double value) {
      return Self::call(self, [&](T& t) { t.set_hyperparameter(key, value); });
    };
  }
  if constexpr (requires { &T::save; }) {
    table.save = [](void* self, uint32_t part, const engine_writer* writer) {
      return Self::call(self, [&](T& t) { t.save(part, Writer(writer)); });
    };
    table.load = [](void* self, uint32_t part, const engine_reader* reader) {
      return Self::call(self, [&](T& t) { t.load(part, Reader(reader)); });
    };
  }
  if constexpr (requires { &T::can_save; }) {
    table.can_save = [](void* self) {
      int32_t able = 0;
      Self::call(self, [&](T& t) { able = t.can_save() ? 1 : 0; });
      return able;
    };
  }
  if constexpr (requires { &T::end; }) {
    table.end = [](void* self, const engine_stop* ending) { return Self::call(self, [&](T& t) { t.end(*ending); }); };
  }
  return table;
}

template <class T>
engine_own_data_extension own_data_table() {
  using Self = Instance<T>;
  engine_own_data_extension table{};
  table.struct_size = sizeof table;
  table.rows = [](void* self) {
    int64_t rows = 0;
    Self::call(self, [&](T& t) { rows = t.given_rows(); });
    return rows;
  };
  if constexpr (requires { &T::csv_lines; }) {
    table.header = [](void* self, const char* output, size_t count, const engine_line_sink* sink) {
      return Self::call(self, [&](T& t) { t.csv_header(output, count, LineSink(sink)); });
    };
    table.lines = [](void* self, const char* output, int64_t row, const float* values, size_t count,
                     const engine_line_sink* sink) {
      return Self::call(self, [&](T& t) { t.csv_lines(output, row, {values, count}, LineSink(sink)); });
    };
  }
  return table;
}

template <class T>
const void* model_extension([[maybe_unused]] const char* name, [[maybe_unused]] uint32_t revision) {
  if constexpr (requires { &T::memory_usage; }) {
    static const engine_memory_extension memory{sizeof(engine_memory_extension),
                                                [](void* self, int32_t device, engine_memory_usage* usage) {
                                                  Instance<T>::call(self, [&](T& t) {
                                                    const MemoryUsage found = t.memory_usage(device);
                                                    usage->held = found.held;
                                                    usage->peak = found.peak;
                                                  });
                                                },
                                                [](void* self, int32_t device, uint64_t bytes) {
                                                  Instance<T>::call(self,
                                                                    [&](T& t) { t.set_memory_limit(device, bytes); });
                                                }};
    if (std::string_view(name) == ENGINE_EXTENSION_MEMORY && revision == 1) return &memory;
  }
  if constexpr (requires { &T::outputs; }) {
    static const engine_predict_extension prediction{
        sizeof(engine_predict_extension),
        [](const engine_host* host, size_t index) {
          static std::vector<std::string> names;
          names.clear();
          guarded(host, [&] { names = T::outputs(Host(host)); });
          return index < names.size() ? names[index].c_str() : nullptr;
        },
        [](void* self, const char* output, int64_t first_row, int64_t rows, const engine_writer* writer) {
          return Instance<T>::call(self, [&](T& t) { t.predict(output, first_row, rows, Writer(writer)); });
        }};
    if (std::string_view(name) == ENGINE_EXTENSION_PREDICT && revision == 1) return &prediction;
  }
  if constexpr (requires { &T::given_rows; }) {
    static const engine_own_data_extension own_data = own_data_table<T>();
    if (std::string_view(name) == ENGINE_EXTENSION_OWN_DATA && revision == 1) return &own_data;
  }
  return directions_extension<T>(name, revision);
}

template <class T>
const engine_plugin* model_plugin(const char* name, const char* summary) {
  const char* runtime = nullptr;
  if constexpr (requires { &T::runtime; }) runtime = T::runtime();
  static const ParamList params(T::sections());
  static const engine_model table = model_table<T>();
  static const engine_plugin plugin{
      sizeof(engine_plugin), ENGINE_ABI_VERSION, name, summary, runtime, params.get(), &table, nullptr,
      model_extension<T>};
  return &plugin;
}

}  // namespace detail
}  // namespace engine_sdk

/// Makes this library the model plugin `name`.
#define ENGINE_MODEL(Class, name, summary)                           \
  extern "C" const engine_plugin* engine_plugin_entry() {            \
    return ::engine_sdk::detail::model_plugin<Class>(name, summary); \
  }
