#pragma once

#include <map>
#include <optional>
#include <set>

#include "protocol/worker_messages.hpp"

namespace engine {

enum class Stage { between_epochs, training, validating };
BOOST_DESCRIBE_ENUM(Stage, between_epochs, training, validating)

/// A script's step is many calls to the model, and it may report metrics between them.
enum class StepPhase {
  starting,
  between_steps,
  in_step,
  at_report  ///< within a step: the weights may be saved, but it is no place to resume from
};

struct StopRequest {
  wire::Outcome outcome = wire::Outcome::suspend;
  bool at_epoch_end = false;
  std::string reason;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(StopRequest, (), (outcome, at_epoch_end, reason, message))

struct Snapshot {
  std::string file;
  int64_t epoch = 0;
  std::optional<uint32_t> checksum;  ///< not in the file, which people may edit a copy of
};
BOOST_DESCRIBE_STRUCT(Snapshot, (), (file, epoch, checksum))

/// The latest of a script's fits, where it may make several.
struct FitState {
  enum class Stage { none, training, ending, ended };
  BOOST_DESCRIBE_NESTED_ENUM(Stage, none, training, ending, ended)

  Stage stage = Stage::none;
  int64_t number = 0;
  int64_t earlier_epochs = 0;
  int64_t earlier_steps = 0;
  int64_t epochs = 0;  ///< as the script plans it; 0 if that is not known
  int64_t steps_per_epoch = 0;
  std::optional<StopRequest> cut_short_by;
  bool has_left_weights = false;
};
BOOST_DESCRIBE_STRUCT(FitState, (),
                      (stage, number, earlier_epochs, earlier_steps, epochs, steps_per_epoch, cut_short_by,
                       has_left_weights))

/// The fit loop's own part of a checkpoint. Members are stored by name: add to them, and never rename one.
struct LoopState {
  Stage stage = Stage::between_epochs;
  int64_t epoch = 0;  ///< finished
  int64_t step = 0;
  int64_t batch = 0;
  Seconds seconds{};
  Seconds epoch_began{};  ///< or its last report was made, on the clock of `seconds`
  json::object metrics;   ///< since then
  std::vector<EpochRecord> history;
  std::map<std::string, double> hyperparameters;
  std::map<std::string, int64_t> last_change;  ///< the serial of the last `engine set` of each key
  std::map<std::string, Snapshot> snapshots;   ///< by tag
  int64_t weights_epoch = 0;
  std::vector<StopRequest> finishing;  ///< requests to finish outlive the attempt, unless the run is extended
  int extensions = 0;
  FitState fit;
  int64_t logged = 0;                     ///< rows of metrics by step
  std::vector<std::string> logged_names;  ///< of the metrics that a script logs by step itself
  std::vector<std::string> observed;      ///< the hyperparameters whose values a script chooses itself
  std::vector<std::string> unreported;    ///< of those, the ones that neither the experiment nor anybody has set
  json::object summary;
  json::object after_fit;                 ///< what a script has scored since its last fit, such as on a test set
  StepPhase phase = StepPhase::starting;  ///< not stored

  bool has_begun() const { return phase != StepPhase::starting; }
  bool is_mid_step() const { return phase >= StepPhase::in_step; }
  Position position() const { return {step, epoch, static_cast<int64_t>(stage)}; }

  std::set<std::string> snapshot_files() const {
    std::set<std::string> files;
    for (const auto& [tag, snapshot] : snapshots) files.insert(snapshot.file);
    return files;
  }
};
BOOST_DESCRIBE_STRUCT(LoopState, (),
                      (stage, epoch, step, batch, seconds, epoch_began, metrics, history, hyperparameters, last_change,
                       snapshots, weights_epoch, finishing, extensions, fit, logged, logged_names, observed, unreported,
                       summary, after_fit))

}  // namespace engine
