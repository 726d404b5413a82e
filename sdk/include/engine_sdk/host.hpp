#pragma once

#include <engine_sdk/abi.h>

#include <engine_sdk/error.hpp>
#include <engine_sdk/value.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace engine_sdk {

/// A copy of one of a model's weights.
struct Weight {
  std::string name;
  uint32_t dtype = 0;
  std::vector<int64_t> shape;
  std::vector<char> bytes;

  /// Empty unless it is of float32, as a count of batches is not.
  std::span<float> floats() {
    return {reinterpret_cast<float*>(bytes.data()), dtype == ENGINE_DTYPE_F32 ? bytes.size() / sizeof(float) : 0};
  }
};

/// The engine, as a plugin sees it. abi.h documents each service.
class Host {
 public:
  explicit Host(const engine_host* host) : host_(host) {}

  const engine_host* get() const { return host_; }
  const engine_run& run() const { return *host_->run; }
  Value experiment() const { return {host_, run().experiment}; }

  /// `path` itself if it is absolute, or else inside the run's folder.
  std::string in_run_dir(const std::string& path) const {
    return path.starts_with('/') ? path : std::string(run().dir) + "/" + path;
  }

  /// An ENGINE_PURPOSE_.
  uint32_t purpose() const {
    return ENGINE_HAS(host_->run, engine_run, purpose) ? run().purpose : uint32_t{ENGINE_PURPOSE_FIT};
  }

  size_t device_count() const {
    size_t count = 0;
    while (run().devices[count] != nullptr) ++count;
    return count;
  }

  bool on_gpu() const { return run().devices[0] != nullptr && std::string_view(run().devices[0]->kind) == "cuda"; }

  void record_event(const char* kind, const std::string& message) const {
    host_->record_event(host_, kind, message.c_str());
  }

  void depend_on_file(const std::string& path) const { throw_if_failed(host_->depend_on_file(host_, path.c_str())); }

  const engine_array* data(const char* split, const char* name) const { return host_->data_array(host_, split, name); }
  Value data_info(const char* name) const { return {host_, host_->data_info(host_, name), "data"}; }
  std::vector<std::string> input_names() const {
    const Value listed = data_info("inputs");
    std::vector<std::string> result(listed.exists() ? listed.size() : 1, "input");
    for (size_t index = 0; index < listed.size(); ++index) result[index] = listed.at(index).string();
    return result;
  }

  std::optional<double> metric(const std::string& name) const { return lookup(host_->get_metric, name); }
  std::vector<std::string> metric_names() const { return names(host_->metric_name); }
  void set_metric(const std::string& name, double value) const {
    throw_if_failed(host_->set_metric(host_, name.c_str(), value));
  }

  std::optional<double> hyperparameter(const std::string& key) const { return lookup(host_->get_hyperparameter, key); }
  std::vector<std::string> hyperparameter_names() const { return names(host_->hyperparameter_name); }
  /// False if the key is not live.
  bool set_hyperparameter(const std::string& key, double value) const {
    return done(host_->set_hyperparameter(host_, key.c_str(), value));
  }

  /// These three answer false when it cannot be done: the model cannot save, or the run is failing.
  bool snapshot_weights(const char* tag) const { return done(host_->snapshot_weights(host_, tag)); }
  bool restore_weights(const char* tag) const { return done(host_->restore_weights(host_, tag)); }
  bool save_weights(const std::string& path) const { return done(host_->save_weights(host_, path.c_str())); }

  /// Calls `visit(const engine_array&)`, which must not throw, for each of the model's weights.
  template <class Visit>
  bool visit_weights(Visit visit) const {
    const engine_writer visitor{sizeof(engine_writer), &visit, [](void* context, const engine_array* array) noexcept {
                                  (*static_cast<Visit*>(context))(*array);
                                  return engine_status{ENGINE_OK};
                                }};
    return done(host_->visit_weights(host_, &visitor));
  }

  /// As Keras's. There are none, and the second answers false, where the three above would.
  std::vector<Weight> get_weights() const {
    std::vector<Weight> weights;
    visit_weights([&](const engine_array& array) {
      const auto* data = static_cast<const char*>(array.data);
      weights.push_back({array.name, array.dtype, {array.shape, array.shape + array.rank}, {data, data + array.bytes}});
    });
    return weights;
  }
  bool set_weights(const std::vector<Weight>& weights) const {
    if (!ENGINE_HAS(host_, engine_host, set_weights)) throw Error("it sets weights, and needs a later engine for that");
    std::vector<engine_array> arrays(weights.size());
    std::vector<const engine_array*> list(weights.size() + 1, nullptr);
    for (size_t index = 0; const auto& [name, dtype, shape, bytes] : weights) {
      arrays[index] = {sizeof(engine_array), name.c_str(), dtype,       static_cast<uint32_t>(shape.size()),
                       shape.data(),         bytes.data(), bytes.size()};
      list[index] = &arrays[index];
      ++index;
    }
    const engine_reader reader{sizeof(engine_reader), list.data()};
    return done(host_->set_weights(host_, &reader));
  }

  void request_stop(uint32_t outcome, uint32_t moment, const std::string& reason, const std::string& message) const {
    const engine_stop request{sizeof(engine_stop), reason.c_str(), message.c_str(), moment, outcome};
    host_->request_stop(host_, &request);
  }

 private:
  static bool done(engine_status status) {
    if (status == ENGINE_NOT_FOUND || status == ENGINE_UNSUPPORTED) return false;
    throw_if_failed(status);
    return true;
  }

  std::optional<double> lookup(decltype(engine_host::get_metric) find, const std::string& name) const {
    double value = 0;
    return done(find(host_, name.c_str(), &value)) ? std::optional(value) : std::nullopt;
  }

  std::vector<std::string> names(decltype(engine_host::metric_name) name_at) const {
    std::vector<std::string> result;
    while (const char* name = name_at(host_, result.size())) result.emplace_back(name);
    return result;
  }

  const engine_host* host_;
};

namespace detail {

/// What `self` points to: the plugin's object, and the host to which its errors go.
template <class T>
struct Instance {
  template <class... Arguments>
  explicit Instance(const engine_host* its_host, const Arguments&... arguments)
      : host(its_host), object(Host(its_host), arguments...) {}

  template <class Body>
  static engine_status call(void* self, Body body) noexcept {
    auto& instance = *static_cast<Instance*>(self);
    return guarded(instance.host, [&] { body(instance.object); });
  }

  static void destroy(void* self) noexcept { delete static_cast<Instance*>(self); }

  const engine_host* host;
  T object;
};

}  // namespace detail
}  // namespace engine_sdk
