#pragma once

#include <ATen/autocast_mode.h>

namespace engine_sdk::detail {

/// Switches bfloat16 on or off for a scope, on this thread.
class Autocast {
 public:
  Autocast(at::DeviceType device, bool enabled) : device_(device), before_(at::autocast::is_autocast_enabled(device)) {
    at::autocast::set_autocast_enabled(device, enabled);
    at::autocast::set_autocast_dtype(device, at::kBFloat16);
    // Its copies of the weights would outlive an update.
    at::autocast::set_autocast_cache_enabled(false);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() { at::autocast::set_autocast_enabled(device_, before_); }

 private:
  at::DeviceType device_;
  bool before_;
};

}  // namespace engine_sdk::detail
