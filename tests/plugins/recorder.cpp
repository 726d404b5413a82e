// Writes a line to NAME.log for each hook that is called. `engine send RUN note text=...` adds one more.
#include <engine_sdk/callback.hpp>
#include <fstream>

namespace {

using namespace engine_sdk;

class Recorder {
 public:
  static Params options() {
    return {
        param::integer("extra_from", "Add a metric from this epoch on"),
        param::string("extra_name", "").or_else("'extra'"),
        param::boolean("counts", "Report the hooks so far as a metric, and do not save the count").or_else("false")};
  }

  Recorder(Host host, Value options)
      : host_(host),
        options_(std::move(options)),
        log_(host.in_run_dir(options_["name"].string() + ".log"), std::ios::app) {}

  void on_train_begin() { note("train_begin"); }
  void on_train_end(const engine_stop& ending) {
    note("train_end " + std::to_string(ending.outcome) + " " + ending.reason);
  }
  void on_epoch_begin() { note("epoch_begin"); }
  void on_batch_begin() { note("batch_begin"); }
  void on_batch_end() { note("batch_end"); }
  void on_validation_begin() { note("validation_begin"); }
  void on_validation_end() { note("validation_end"); }
  void on_stop_requested(const engine_stop& request) { note(std::string("stop_requested ") + request.reason); }

  void on_epoch_end() {
    note("epoch_end");
    if (options_["counts"].boolean()) host_.set_metric("hooks", hooks_);
    if (options_["extra_from"].exists() && host_.run().epoch >= options_["extra_from"].integer())
      host_.set_metric(options_["extra_name"].string(), 7);
  }

  bool on_command(const std::string& name, const Value& arguments) {
    if (name != "note") return false;
    note("note " + arguments["text"].string());
    return true;
  }

 private:
  void note(const std::string& line) {
    ++hooks_;
    log_ << line << '\n' << std::flush;
  }

  Host host_;
  Value options_;
  std::ofstream log_;
  int hooks_ = 0;
};

}  // namespace

ENGINE_CALLBACK(Recorder, "recorder", "Records the hooks that it is called with")
