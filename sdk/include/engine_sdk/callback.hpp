#pragma once

#include <engine_sdk/abi.h>

#include <engine_sdk/directions.hpp>
#include <engine_sdk/hook_check.hpp>
#include <engine_sdk/host.hpp>
#include <engine_sdk/param.hpp>
#include <engine_sdk/state.hpp>

// A callback is a class with a constructor `(Host, const Value& options)` and any of these members. Those it lacks
// cost nothing.
//
//   static Params options();          static Directions directions();   // of the metrics that it adds
//   static void check(Host, const Value& options);
//   void on_train_begin();            void on_train_end(const engine_stop&);
//   void on_epoch_begin();            void on_epoch_end();
//   void on_batch_begin();            void on_batch_end();
//   void on_validation_begin();       void on_validation_end();
//   bool on_command(const std::string& name, const Value& arguments);   // true if it is this callback's
//   void on_stop_requested(const engine_stop&);
//   void on_before_save();
//   void on_log(int64_t step, const std::string& name, double value);   // for each of the metrics by step
//   void on_weights_saved(const std::string& path);                     // the final ones
//   void save(const Writer&);         void load(const Reader&);

namespace engine_sdk::detail {

template <class T>
void check_callback_hooks() {
  ENGINE_SDK_PUBLIC(options);
  ENGINE_SDK_PUBLIC(directions);
  ENGINE_SDK_PUBLIC(on_train_begin);
  ENGINE_SDK_PUBLIC(on_train_end);
  ENGINE_SDK_PUBLIC(on_epoch_begin);
  ENGINE_SDK_PUBLIC(on_epoch_end);
  ENGINE_SDK_PUBLIC(on_batch_begin);
  ENGINE_SDK_PUBLIC(on_batch_end);
  ENGINE_SDK_PUBLIC(on_validation_begin);
  ENGINE_SDK_PUBLIC(on_validation_end);
  ENGINE_SDK_PUBLIC(on_command);
  ENGINE_SDK_PUBLIC(on_stop_requested);
  ENGINE_SDK_PUBLIC(on_before_save);
  ENGINE_SDK_PUBLIC(on_log);
  ENGINE_SDK_PUBLIC(on_weights_saved);
  if constexpr (requires { &T::save; } || requires { &T::load; }) {
    static_assert(
        requires { &T::save; } && requires { &T::load; }, "'save' and 'load' go together, and must be public");
  }
}

template <class T>
engine_callback callback_table() {
  check_callback_hooks<T>();
  using Self = Instance<T>;
  engine_callback table{};
  table.struct_size = sizeof table;
  table.create = [](const engine_host* host, const engine_value* options, void** self) {
    return guarded(host, [&] { *self = new Self(host, Value(host, options)); });
  };
  table.destroy = Self::destroy;
  if constexpr (requires { &T::check; }) {
    table.check = [](const engine_host* host, const engine_value* options) {
      return guarded(host, [&] { T::check(Host(host), Value(host, options)); });
    };
  }
#define ENGINE_SDK_HOOK(hook) \
  if constexpr (requires { &T::hook; }) table.hook = [](void* self) { return Self::call(self, [](T& t) { t.hook(); }); }
  ENGINE_SDK_HOOK(on_train_begin);
  ENGINE_SDK_HOOK(on_epoch_begin);
  ENGINE_SDK_HOOK(on_epoch_end);
  ENGINE_SDK_HOOK(on_batch_begin);
  ENGINE_SDK_HOOK(on_batch_end);
  ENGINE_SDK_HOOK(on_validation_begin);
  ENGINE_SDK_HOOK(on_validation_end);
  ENGINE_SDK_HOOK(on_before_save);
#undef ENGINE_SDK_HOOK
  if constexpr (requires { &T::on_train_end; }) {
    table.on_train_end = [](void* self, const engine_stop* ending) {
      return Self::call(self, [&](T& t) { t.on_train_end(*ending); });
    };
  }
  if constexpr (requires { &T::on_stop_requested; }) {
    table.on_stop_requested = [](void* self, const engine_stop* request) {
      return Self::call(self, [&](T& t) { t.on_stop_requested(*request); });
    };
  }
  if constexpr (requires { &T::on_log; }) {
    table.on_log = [](void* self, int64_t step, const char* const* names, const double* values) {
      return Self::call(self, [&](T& t) {
        for (size_t index = 0; names[index] != nullptr; ++index) t.on_log(step, names[index], values[index]);
      });
    };
  }
  if constexpr (requires { &T::on_weights_saved; }) {
    table.on_weights_saved = [](void* self, const char* path) {
      return Self::call(self, [&](T& t) { t.on_weights_saved(path); });
    };
  }
  if constexpr (requires { &T::on_command; }) {
    table.on_command = [](void* self, const engine_command* command, int32_t* handled) {
      return Self::call(self, [&](T& t) {
        if (t.on_command(command->name, Value(static_cast<Self*>(self)->host, command->arguments))) *handled = 1;
      });
    };
  }
  if constexpr (requires { &T::save; }) {
    table.save = [](void* self, const engine_writer* writer) {
      return Self::call(self, [&](T& t) { t.save(Writer(writer)); });
    };
    table.load = [](void* self, const engine_reader* reader) {
      return Self::call(self, [&](T& t) { t.load(Reader(reader)); });
    };
  }
  return table;
}

template <class T>
const engine_plugin* callback_plugin(const char* name, const char* summary) {
  static const ParamList params([] {
    if constexpr (requires { T::options(); }) return T::options();
    return Params{};
  }());
  static const engine_callback table = callback_table<T>();
  static const engine_plugin plugin{
      sizeof(engine_plugin),  ENGINE_ABI_VERSION, name, summary, nullptr, params.get(), nullptr, &table,
      directions_extension<T>};
  return &plugin;
}

}  // namespace engine_sdk::detail

/// Makes this library the callback plugin `name`.
#define ENGINE_CALLBACK(Class, name, summary)                           \
  extern "C" const engine_plugin* engine_plugin_entry() {               \
    return ::engine_sdk::detail::callback_plugin<Class>(name, summary); \
  }
