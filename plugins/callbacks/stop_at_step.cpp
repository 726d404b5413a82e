#include <engine_sdk/callback.hpp>

namespace {

using namespace engine_sdk;

class StopAtStep {
 public:
  static Params options() { return {param::integer("step", "Counted over all epochs").within("[1, inf)").required()}; }

  StopAtStep(Host host, const Value& options) : host_(host), step_(options["step"].integer()) {}

  void on_batch_end() const {
    if (host_.run().step == step_) host_.request_stop(ENGINE_SUSPEND, ENGINE_AT_BATCH, "stop_at_step", "");
  }

 private:
  Host host_;
  int64_t step_;
};

}  // namespace

ENGINE_CALLBACK(StopAtStep, "stop_at_step", "Stops the run, with its state saved, after a given step")
