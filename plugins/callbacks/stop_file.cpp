#include <unistd.h>

#include <engine_sdk/callback.hpp>

namespace {

using namespace engine_sdk;

class StopFile {
 public:
  static Params options() { return {param::path("path", "The file to look for; STOP in the run's folder by default")}; }

  StopFile(Host host, const Value& options)
      : host_(host), path_(host.in_run_dir(options["path"].exists() ? options["path"].string() : "STOP")) {}

  void on_train_begin() { look(); }
  void on_epoch_end() { look(); }

  void on_batch_end() {
    if (host_.run().seconds >= next_look_) look();
  }

 private:
  void look() {
    // On a network file system, a look costs more than a small step does.
    constexpr double period = 0.1;
    next_look_ = host_.run().seconds + period;
    if (::access(path_.c_str(), F_OK) == 0)
      host_.request_stop(ENGINE_SUSPEND, ENGINE_AT_BATCH, "stop_file", path_ + " is there. Remove it before resuming.");
  }

  Host host_;
  std::string path_;
  double next_look_ = 0;
};

}  // namespace

ENGINE_CALLBACK(StopFile, "stop_file", "Stops the run, with its state saved, when a file appears")
