// A callback that adds a metric whose name does not say which way it should go.
#include <engine_sdk/callback.hpp>

namespace {

class Altimeter {
 public:
  static engine_sdk::Directions directions() { return {.maximize = {"altitude"}}; }

  Altimeter(engine_sdk::Host host, const engine_sdk::Value&) : host_(host) {}

  void on_epoch_end() const { host_.set_metric("val_altitude", static_cast<double>(host_.run().epoch)); }

 private:
  engine_sdk::Host host_;
};

}  // namespace

ENGINE_CALLBACK(Altimeter, "altimeter", "Reports the epoch as val_altitude")
