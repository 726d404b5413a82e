#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "memory/device_memory.hpp"

namespace engine_sdk::detail {

enum class Phase : uint8_t { loading, forward, backward, optimizer, validation };

/// Where a replica is in its step. That explains running out of memory and, under `engine memory`, where it all goes.
class PhaseTracker {
 public:
  /// Only the first replica reports.
  PhaseTracker(Host host, DeviceMemory& memory, bool reports)
      : host_(host.get()),
        memory_(memory),
        profile_(static_cast<const engine_profile_extension*>(
            reports ? host_->extension(host_, ENGINE_EXTENSION_PROFILE, 1) : nullptr)) {}

  bool is_profiling() const { return profile_ != nullptr; }
  Phase phase() const { return phase_; }
  const std::string* layer() const { return layer_; }

  /// `layer` must outlive this, and is null between layers.
  void enter(Phase phase, const std::string* layer = nullptr) {
    if (is_profiling()) {
      static constexpr std::array names{"loading", "forward", "backward", "optimizer", "validation"};
      const uint64_t peak = memory_.take_peak_in_use();
      profile_->phase(host_, names.at(static_cast<size_t>(phase_)), peak);
      if (layer_ != nullptr) profile_->layer(host_, layer_->c_str(), weights_of(*layer_), 0, peak);
    }
    phase_ = phase;
    layer_ = layer;
  }

  /// "in the forward pass, at the layer 'head', at net.cpp:42".
  std::string place(const std::string& line = "") const {
    static constexpr std::array places{"while loading the weights", "in the forward pass", "in the backward pass",
                                       "in the optimizer", "in validation"};
    return places.at(static_cast<size_t>(phase_)) + (layer_ != nullptr ? ", at the layer '" + *layer_ + "'" : "") +
           (line.empty() ? "" : ", at " + line);
  }

  /// A sentence for the user, with what would help.
  std::string explain_shortage() const {
    const std::string sentence = "It ran out " + place() + ". ";
    if (phase_ == Phase::loading) return sentence + "Only a smaller model would fit.";
    if (phase_ == Phase::optimizer) return sentence + "Try sgd, which keeps no state, or a smaller model.";
    return sentence + R"(Try fit.micro_batch_size = "auto", fit.recompute = true or fit.precision = "bf16".)";
  }

  // The rest is for when it is profiling.
  int64_t in_use() const { return static_cast<int64_t>(memory_.in_use()); }
  void report_kind(const char* kind, int64_t bytes) const {
    profile_->kind(host_, kind, static_cast<uint64_t>(std::max<int64_t>(bytes, 0)));
  }
  void add_weight(const std::string& name, uint64_t bytes) { weights_[name] = bytes; }
  /// A layer's net change to the activations that are saved for the backward pass.
  void keep(const std::string& layer, int64_t bytes) { kept_[layer] += bytes; }
  void end_forward_pass() {
    for (const auto& [layer, bytes] : std::exchange(kept_, {}))
      profile_->layer(host_, layer.c_str(), 0, static_cast<uint64_t>(std::max<int64_t>(bytes, 0)), 0);
  }
  /// For a model that does not use Layers.
  void report_module(const std::string& name) const { profile_->layer(host_, name.c_str(), weights_of(name), 0, 0); }

 private:
  uint64_t weights_of(const std::string& layer) const {
    uint64_t bytes = 0;
    for (const auto& [name, size] : weights_)
      bytes += name.starts_with(layer.substr(0, layer.find(" (")) + ".") ? size : 0;
    return bytes;
  }

  const engine_host* host_;
  DeviceMemory& memory_;
  const engine_profile_extension* profile_;
  Phase phase_ = Phase::loading;
  const std::string* layer_ = nullptr;
  std::map<std::string, uint64_t> weights_;
  std::map<std::string, int64_t> kept_;
};

}  // namespace engine_sdk::detail
