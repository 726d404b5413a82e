#include <engine_sdk/callback.hpp>

using namespace engine_sdk;

// <engine_sdk/callback.hpp> lists the other hooks.
class GoodEnough {
 public:
  static Params options() { return {param::number("accuracy", "Finish on reaching this").or_else("0.9")}; }

  GoodEnough(Host host, const Value& options) : host_(host), goal_(options["accuracy"].number()) {}

  void on_epoch_end() {
    if (host_.metric("val_accuracy") >= goal_)
      host_.request_stop(ENGINE_FINISH, ENGINE_AT_EPOCH_END, "good_enough", "");
  }

  // engine send 12 aim accuracy=0.9
  bool on_command(const std::string& name, const Value& arguments) {
    if (name == "aim") goal_ = arguments["accuracy"].number();
    return name == "aim";
  }

  // What it must remember across a resume.
  void save(const Writer& writer) const { writer.value("goal", goal_); }
  void load(const Reader& reader) { reader.value("goal", goal_); }

 private:
  Host host_;
  double goal_;
};

ENGINE_CALLBACK(GoodEnough, "my_plugin", "Finishes at a given accuracy")
