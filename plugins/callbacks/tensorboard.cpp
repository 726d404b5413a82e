#include <engine_sdk/callback.hpp>

#include "event_records.hpp"
#include "text_files.hpp"

namespace {

using namespace engine_sdk;

/// One folder's event file. A resume cuts it back to its length at the checkpoint.
struct EventFile {
  std::filesystem::path path;
  uint64_t length = 0;

  void cut_back() {
    std::error_code missing;
    const uint64_t found = std::filesystem::file_size(path, missing);
    // A shorter file has lost its end to a power cut, or to someone's tidying.
    if (missing || found < length) length = callbacks::events::length_of_whole_records(callbacks::read_whole(path));
    if (!missing) std::filesystem::resize_file(path, length);
  }

  void append(std::string records) {
    if (records.empty()) return;
    if (length == 0) records.insert(0, callbacks::events::file_header());
    callbacks::append(path, records);
    length += records.size();
  }
};

/// 0 for "epoch".
int64_t batches_in(const Value& frequency) {
  if (frequency.kind() != ENGINE_VALUE_STRING) return frequency.integer();
  return frequency.string() == "batch" ? 1 : 0;
}

class TensorBoard {
 public:
  static Params options() {
    return {
        param::string("log_dir", "Inside the run's folder. If it is absolute, each run makes a folder of its own in it")
            .or_else("'logs'"),
        param::one_of("update_freq", "Also write the training metrics every batch, or every this many",
                      {param::choice("", "", {"epoch", "batch"}), param::integer("", "").within("[1, inf)")})
            .or_else("'epoch'")};
  }

  TensorBoard(Host host, const Value& options) : host_(host), every_(batches_in(options["update_freq"])) {
    std::filesystem::path folder = options["log_dir"].string();
    folder = folder.is_absolute() ? folder / std::filesystem::path(host.run().dir).filename() : host.run().dir / folder;
    const std::string file = "events.out.tfevents." + options["name"].string();
    train_.path = folder / "train" / file;
    validation_.path = folder / "validation" / file;
  }

  void on_train_begin() {
    train_.cut_back();
    validation_.cut_back();
  }

  void on_batch_end() {
    if (every_ > 0 && host_.run().step % every_ == 0) write("batch_", host_.run().step);
  }

  void on_epoch_end() { write("epoch_", host_.run().epoch); }

  void on_log(int64_t step, const std::string& name, double value) {
    const bool validates = name.starts_with("val_");
    (validates ? validation_ : train_)
        .append(callbacks::events::scalar("step_" + name.substr(validates ? 4 : 0), step, value));
  }

  void save(const Writer& writer) const {
    writer.value("train", train_.length);
    writer.value("validation", validation_.length);
  }

  void load(const Reader& reader) {
    reader.value("train", train_.length);
    reader.value("validation", validation_.length);
  }

 private:
  // As in Keras, val_loss is the curve epoch_loss of a second run, so that the two share a chart.
  void write(const std::string& prefix, int64_t step) {
    std::string train;
    std::string validation;
    for (const auto& name : host_.metric_names()) {
      const bool validates = name.starts_with("val_");
      (validates ? validation : train) +=
          callbacks::events::scalar(prefix + name.substr(validates ? 4 : 0), step, host_.metric(name).value_or(0));
    }
    train_.append(train);
    validation_.append(validation);
  }

  Host host_;
  int64_t every_;  ///< 0: only at each epoch's end
  EventFile train_;
  EventFile validation_;
};

}  // namespace

ENGINE_CALLBACK(TensorBoard, "tensorboard", "Writes the metrics as TensorBoard event files")
