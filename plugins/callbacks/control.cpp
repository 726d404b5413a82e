#include <engine_sdk/callback.hpp>

namespace {

using namespace engine_sdk;

/// First in every chain. It turns the engine's commands into the same calls that any other callback could make.
class Control {
 public:
  Control(Host host, const Value&) : host_(host) {}

  bool on_command(const std::string& name, const Value& arguments) const {
    if (name == "stop" || name == "pause") {
      host_.request_stop(ENGINE_SUSPEND, ENGINE_AT_BATCH, arguments["reason"].string(), arguments["message"].string());
    } else if (name == "early-stop") {
      const std::string message = arguments["message"].string();
      host_.request_stop(ENGINE_FINISH, ENGINE_AT_EPOCH_END, "early_stopping",
                         message.empty() ? "Stopped early by hand." : message);
    } else if (name == "prune") {
      host_.request_stop(ENGINE_FINISH, ENGINE_AT_BATCH, "pruned", arguments["message"].string());
    } else if (name == "set") {
      const std::string key = arguments["key"].string();
      if (!host_.set_hyperparameter(key, arguments["value"].number()))
        throw Error("the model cannot change " + key + " while it runs");
    } else {
      return false;
    }
    return true;
  }

 private:
  Host host_;
};

}  // namespace

ENGINE_CALLBACK(Control, "control", "Carries out stop, pause, early-stop, prune and set. It is always there")
