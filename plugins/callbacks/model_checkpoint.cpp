#include <deque>
#include <engine_sdk/callback.hpp>
#include <engine_sdk/monitor.hpp>
#include <filesystem>
#include <sstream>

#include "name_pattern.hpp"

namespace {

using namespace engine_sdk;

class ModelCheckpoint {
 public:
  static Params options() {
    return Monitor::with_options({
        param::string(
            "filepath",
            "Inside the run's folder, unless it is absolute. It may hold {epoch}, {batch}, {step} and metrics")
            .or_else("'model-{epoch:03d}.safetensors'"),
        param::boolean("save_best_only", "Save only when the metric improves").or_else("false"),
        param::one_of("save_freq", "Save after every epoch, or every this many batches",
                      {param::choice("", "", {"epoch"}), param::integer("", "").within("[1, inf)")})
            .or_else("'epoch'"),
        param::number("initial_value_threshold", "With save_best_only, the value to beat first"),
        param::integer("keep_last", "Delete all but this many of the files that it has written").within("[1, inf)"),
        param::boolean("save_weights_only", "Accepted as in Keras; the files always hold weights alone")
            .or_else("true"),
        param::integer("verbose", "1 adds each save to the run's events").or_else("0"),
    });
  }

  static void check(Host, const Value& options) {
    const Value pattern = options["filepath"];
    const std::string name = callbacks::fill_in(pattern, [](const std::string&) { return 1.0; }).value_or("");
    if (!name.ends_with(".safetensors"))
      pattern.reject("the weights are written as safetensors, so end the name with .safetensors.");
    if (name == "weights.safetensors" || name == "best.safetensors" || name.starts_with("checkpoints/checkpoint-") ||
        name.starts_with("checkpoints/snapshot-")) {
      pattern.reject("the engine writes " + name + " itself. Choose another name.");
    }
  }

  ModelCheckpoint(Host host, const Value& options)
      : host_(host),
        options_(options),
        monitor_(host, options),
        every_(options["save_freq"].kind() == ENGINE_VALUE_STRING ? 0 : options["save_freq"].integer()),
        best_(options["initial_value_threshold"].exists() ? options["initial_value_threshold"].number()
                                                          : monitor_.worst()) {}

  void on_batch_end() {
    if (every_ > 0 && host_.run().step % every_ == 0) consider();
  }

  void on_epoch_end() {
    if (every_ == 0) consider();
  }

  void on_train_end(const engine_stop& ending) const { monitor_.finish(ending); }

  void save(const Writer& writer) const {
    std::string paths;
    for (const auto& path : written_) paths += path + '\0';
    writer.value("best", best_);
    writer.text("written", paths);
  }

  void load(const Reader& reader) {
    reader.value("best", best_);
    std::istringstream paths{std::string(reader.text("written"))};
    for (std::string path; std::getline(paths, path, '\0');) written_.push_back(path);
  }

 private:
  void consider() {
    if (!options_["save_best_only"].boolean()) {
      write();
    } else if (const auto current = monitor_.read(); current && monitor_.improves(*current, best_) && write()) {
      best_ = *current;
    }
  }

  std::optional<double> field(const std::string& name) {
    const engine_run& run = host_.run();
    if (name == "epoch") return static_cast<double>(run.epoch + 1);
    if (name == "batch") return static_cast<double>(run.batch);
    if (name == "step") return static_cast<double>(run.step);
    const auto value = host_.metric(name);
    if (!value && !std::exchange(warned_, true))
      host_.record_event("warning", "model_checkpoint saved nothing: its filepath needs '" + name +
                                        "', which is not reported at that point.");
    return value;
  }

  bool write() {
    const auto name =
        callbacks::fill_in(options_["filepath"], [&](const std::string& wanted) { return field(wanted); });
    if (!name || !host_.save_weights(host_.in_run_dir(*name))) return false;
    if (options_["verbose"].integer() > 0) host_.record_event("saved", *name);
    if (!options_["keep_last"].exists()) return true;
    std::erase(written_, *name);
    written_.push_back(*name);
    for (; std::ssize(written_) > options_["keep_last"].integer(); written_.pop_front())
      std::filesystem::remove(host_.in_run_dir(written_.front()));
    return true;
  }

  Host host_;
  Value options_;
  Monitor monitor_;
  int64_t every_;  ///< 0: every epoch
  double best_;
  std::deque<std::string> written_;
  bool warned_ = false;
};

}  // namespace

ENGINE_CALLBACK(ModelCheckpoint, "model_checkpoint",
                "Saves the weights every epoch, every N batches, or when they are the best so far")
