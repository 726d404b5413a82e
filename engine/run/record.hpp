#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "run/description.hpp"
#include "run/footprint.hpp"
#include "run/frozen.hpp"
#include "run/ids.hpp"
#include "run/state.hpp"
#include "text/json.hpp"

// What is stored about runs and sweeps. Members are stored by name: add to them freely, and never rename one.

namespace engine {

/// One report of metrics: an epoch's or, from a script that reports more often, one of several in an epoch.
struct EpochRecord {
  int64_t epoch = 0;  ///< from 1
  int64_t step = 0;
  Seconds seconds{};  ///< since the report before
  json::object metrics;
  int64_t extra = 0;           ///< how many more reports than epochs the run has had, with this one
  int64_t fit = 0;             ///< from 1, in a script that may train several times
  int64_t earlier_epochs = 0;  ///< those of the fits before it

  /// Among the run's reports, from 1.
  int64_t number() const { return epoch + extra; }
};
BOOST_DESCRIBE_STRUCT(EpochRecord, (), (epoch, step, seconds, metrics, extra, fit, earlier_epochs))

/// A row of a run's metrics by step.
struct StepRecord {
  int64_t step = 0;  ///< the run's count, or the one that its script gave
  json::object metrics;
};
BOOST_DESCRIBE_STRUCT(StepRecord, (), (step, metrics))

/// How a run stands by its monitored metric.
struct Score {
  std::string monitor;
  std::string mode;  ///< "min" or "max"; "" while there is no monitor
  std::optional<EpochRecord> best;
  std::string diverged;  ///< the monitor, or a loss, if its latest value is not finite
};
BOOST_DESCRIBE_STRUCT(Score, (), (monitor, mode, best, diverged))

struct RunEvent {
  double time = 0;
  std::string kind;
  std::string message;
  int64_t step = 0;
};
BOOST_DESCRIBE_STRUCT(RunEvent, (), (time, kind, message, step))

/// A point in the fit loop at which commands are handled.
struct Position {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t stage = 0;  ///< before the epoch begins, training, validating

  auto operator<=>(const Position&) const = default;
};
BOOST_DESCRIBE_STRUCT(Position, (), (step, epoch, stage))

/// An `engine set`. A resume replays it where it first took effect.
struct Change {
  int64_t serial = 0;
  std::string key;
  double value = 0;
  std::optional<Position> at;  ///< none until a worker has applied it
  std::optional<double> from;  ///< where the experiment is rewritten too: what it said before
};
BOOST_DESCRIBE_STRUCT(Change, (), (serial, key, value, at, from))

/// What may be stored of a submitter's environment.
struct StoredEnvironment {
  std::map<std::string, std::string> harmless;
  std::vector<std::string> private_names;
  std::string shared_memory;  ///< the name of the object that has those variables' values, until a reboot
};
BOOST_DESCRIBE_STRUCT(StoredEnvironment, (), (harmless, private_names, shared_memory))

/// Where and as whom a submission was made, and what it keeps as it was then.
struct Submitter {
  std::string directory;
  unsigned umask = 022;
  std::optional<std::string> visible_devices;  ///< CUDA_VISIBLE_DEVICES
  std::optional<StoredEnvironment> environment;
  std::optional<FrozenCode> code;  ///< of a script
  std::string data_pins;           ///< the folder in the data cache that holds a sweep's data
};
BOOST_DESCRIBE_STRUCT(Submitter, (), (directory, umask, visible_devices, environment, code, data_pins))

/// A run or a sweep that must complete before another starts.
struct Prerequisite {
  std::string name;  ///< as the experiment has it
  std::string id;    ///< "12" or "s3". It is "" for a file of the same submission, until that has one
};
BOOST_DESCRIBE_STRUCT(Prerequisite, (), (name, id))

struct Prerequisites {
  std::vector<Prerequisite> all;
  bool are_awaited = false;
  /// How one of them, or one of theirs, has stopped short. Nothing then happens until somebody resumes that.
  std::optional<State> blocked_by;
};
BOOST_DESCRIBE_STRUCT(Prerequisites, (), (all, are_awaited, blocked_by))

/// What was asked of a run or a sweep that had not yet ended.
struct DeferredInference {
  std::string weights;
  std::vector<std::string> assignments;
  size_t repeat = 0;  ///< which run of a sweep's best point
};
BOOST_DESCRIBE_STRUCT(DeferredInference, (), (weights, assignments, repeat))

/// What makes a run one of `engine evaluate` or `engine predict`. Its weights are its experiment's init.weights.
struct Inference {
  std::string data;                           ///< "" for the experiment's test data
  std::string out;                            ///< "" to evaluate
  std::string output;                         ///< "" for the model's default
  std::optional<RunId> subject;               ///< the run that the weights are from
  int64_t subject_step = 0;                   ///< how far that had trained
  std::string other_data;                     ///< what it scores, unless that is the subject's own test data
  std::optional<DeferredInference> deferred;  ///< while it waits for its subject, which is its first prerequisite

  bool predicts() const { return !out.empty(); }
  const char* kind() const { return predicts() ? "predict" : "evaluate"; }
};
BOOST_DESCRIBE_STRUCT(Inference, (), (data, out, output, subject, subject_step, other_data, deferred))

/// What a run is to do.
struct RunSpec {
  json::object experiment;                     ///< resolved
  std::map<std::string, PluginBuild> plugins;  ///< by the name or path that the experiment uses
  Abilities abilities;
  std::vector<std::string> live_keys;
  std::string footprint_key;
  Submitter submitter;
  json::object provenance;  ///< what made it, as `engine show` gives it
  std::optional<Inference> inference;
  bool is_probe = false;           ///< of `engine memory`
  bool chose_micro_batch = false;  ///< fit.micro_batch_size was "auto"
  json::object script_settings;    ///< as its argparse or Hydra ended up with them
};
BOOST_DESCRIBE_STRUCT(RunSpec, (),
                      (experiment, plugins, abilities, live_keys, footprint_key, submitter, provenance, inference,
                       is_probe, chose_micro_batch, script_settings))

/// How far the measuring of the present attempt has come, for a supervisor that adopts it.
struct Measurement {
  bool is_awaited = false;  ///< the attempt has been given room in which to be measured
  bool is_done = false;
  bool is_unreadable = false;  ///< the driver does not say what it holds
  Bytes context;
  // Of a script on a GPU.
  bool has_context = false;  ///< or may have one
  bool is_absent = false;    ///< it has none, and has left the card to others
  bool asks_first = false;   ///< its framework will wait for room before it makes one
  bool has_asked = false;    ///< and has been given room
};
BOOST_DESCRIBE_STRUCT(Measurement, (),
                      (is_awaited, is_done, is_unreadable, context, has_context, is_absent, asks_first, has_asked))

struct MemoryRecord {
  std::optional<Footprint> measured;
  Footprint reserved;  ///< now, or when it last ran
  Footprint peak;
  Footprint needed;  ///< when it last ran out
  Footprint wanted;  ///< what to ask for since then
  std::string enforcement;
  Measurement measurement;
};
BOOST_DESCRIBE_STRUCT(MemoryRecord, (), (measured, reserved, peak, needed, wanted, enforcement, measurement))

/// The supervisor's reason for telling a worker to leave.
struct StopCause {
  /// A later kind overrides an earlier one.
  enum class Kind { set_aside, preempt, evict, pause, stop };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, set_aside, preempt, evict, pause, stop)

  Kind kind = Kind::stop;
  AnyReason reason;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(StopCause, (), (kind, reason, message))

/// A process id can be reused; with its boot and start time it cannot.
struct ProcessRecord {
  int pid = 0;
  std::string birth;
};
BOOST_DESCRIBE_STRUCT(ProcessRecord, (), (pid, birth))

/// A run's latest job on Slurm.
struct JobRecord {
  int number = 0;        ///< among the run's jobs, from 1
  std::string id;        ///< "" until Slurm has said
  std::string node;      ///< "" until it runs
  bool is_live = false;  ///< it may be in Slurm's queue, or its worker may still write
  // While it is live, for a supervisor that adopts it.
  std::optional<ProcessRecord> srun;
  json::value grant;

  void end() { *this = {number, id, node}; }
};
BOOST_DESCRIBE_STRUCT(JobRecord, (), (number, id, node, is_live, srun, grant))

/// A run's place in its sweep.
struct TrialRecord {
  int64_t point = 0;                ///< from 1
  std::optional<int64_t> seed;      ///< where the point is repeated
  std::vector<std::string> unused;  ///< of its swept keys and that seed, those that never reached its script
  bool is_spared = false;           ///< it trains for longer before the "auto" pruner judges it
  bool is_set_aside = false;  ///< that pruner has stopped it, and may resume it. This holds until it has started again
  bool is_cut_short = false;  ///< it was told to finish, as its sweep was ending
  int reopenings = 0;         ///< times that it has gone on after that
};
BOOST_DESCRIBE_STRUCT(TrialRecord, (), (point, seed, unused, is_spared, is_set_aside, is_cut_short, reopenings))

/// The `epochs` of a script that decides its own length.
inline constexpr int64_t unlimited_epochs = 1'000'000;

/// How a run stands.
struct RunRecord {
  RunId id{};
  std::string kind = "fit";
  std::string name;
  std::vector<std::string> tags;
  std::string note;
  std::string project;  ///< in which it was submitted. "" in a run from before this was kept
  Prerequisites prerequisites;
  std::optional<SweepId> sweep;
  TrialRecord trial;
  int64_t submission = 0;
  std::string fingerprint;  ///< equal for runs that would do the same work
  std::string dir;
  std::string token;    ///< also in the folder, which proves whose it is
  std::string workdir;  ///< where its script works

  State state = State::queued;
  AnyReason reason;
  std::string message;
  std::optional<ProcessRecord> process;
  JobRecord job;
  std::vector<std::string> devices;
  int attempts = 0;
  int64_t heard = 0;                    ///< the serial of the last message of this attempt that has been taken in
  std::optional<StopCause> stop_cause;  ///< while this attempt is leaving
  int retries_used = 0;
  int extensions = 0;  ///< times that it was given more to do
  bool early_stop_requested = false;
  bool was_killed = false;  ///< for taking too long to leave, at the end of its last attempt
  bool can_resume = false;  ///< as far as is known: a script says so once it runs
  bool is_cleaned = false;  ///< its weights, checkpoints and outputs have been deleted
  bool is_imported = false;
  std::optional<Attachment> attached;
  std::string program_start;  ///< of its last attempt: warm, or afresh and why
  std::vector<Change> changes;

  int64_t epoch = 0;
  int64_t epochs = 0;
  int64_t step = 0;
  std::optional<int64_t> max_steps;
  int64_t batch = 0;
  int64_t steps_per_epoch = 0;
  Seconds step_time{};
  Seconds seconds{};
  json::object params;
  int64_t extra_reports = 0;  ///< how many more reports than epochs it has had
  json::object metrics;       ///< the latest value of each
  json::object summary;       ///< a script's final figures, which are among those
  int64_t logged = 0;         ///< rows of metrics by step
  std::string tested_on;      ///< the Inference::other_data of its test_ metrics
  std::string monitor;
  std::string mode;
  std::optional<EpochRecord> best;
  std::string diverged;
  /// The report whose weights best.safetensors has, if the monitor was corrected and that is no longer the best.
  std::optional<EpochRecord> former_best;
  std::optional<int64_t> weights_epoch;
  MemoryRecord memory;
  ComputeShare compute;
  std::string warning;  ///< the watchdog's

  double submitted_at = 0;
  std::optional<double> started_at;
  std::optional<double> ended_at;

  void take(const Score& score) {
    std::tie(monitor, mode, best, diverged) = std::tie(score.monitor, score.mode, score.best, score.diverged);
  }
};
BOOST_DESCRIBE_STRUCT(RunRecord, (),
                      (id, kind, name, tags, sweep, trial, submission, fingerprint, dir, token, state, reason, message,
                       process, job, devices, attempts, retries_used, extensions, early_stop_requested, changes, epoch,
                       epochs, step, max_steps, batch, steps_per_epoch, step_time, seconds, params, metrics, monitor,
                       best, weights_epoch, memory, warning, submitted_at, started_at, ended_at, extra_reports,
                       tested_on, mode, diverged, former_best, was_killed, can_resume, workdir, heard, stop_cause,
                       attached, summary, logged, compute, program_start, note, project, prerequisites, is_cleaned,
                       is_imported))

/// What a sweep keeps of an earlier one that it learns from.
struct Lesson {
  struct Point {
    json::object params;
    std::optional<double> loss;  ///< none if it failed
    BOOST_DESCRIBE_CLASS(Point, (), (params, loss), (), ())
  };
  std::vector<Point> points;  ///< the best first
};
BOOST_DESCRIBE_STRUCT(Lesson, (), (points))

struct SweepSpec {
  json::value document;  ///< the experiment before a point is put in
  std::map<std::string, PluginBuild> plugins;
  json::value data_shapes;
  Submitter submitter;
  std::map<std::string, bool> integer_keys;  ///< whether each range's key takes integers, where a plugin declares it
  bool is_watched = false;                   ///< its trials are programs that can be ended early only by a signal
  std::vector<Lesson> lessons;
};
BOOST_DESCRIBE_STRUCT(SweepSpec, (), (document, plugins, data_shapes, submitter, integer_keys, is_watched, lessons))

struct SweepRecord {
  SweepId id{};
  std::string name;
  std::vector<std::string> tags;
  std::string note;
  Prerequisites prerequisites;
  bool has_untold_end = false;  ///< its on_end is called once its trials have left
  int64_t submission = 0;
  std::string fingerprint;
  State state = State::running;
  AnyReason reason;
  std::string message;
  json::object settings;  ///< its [sweep] table, resolved
  std::optional<int64_t> points_planned;
  int64_t points_made = 0;
  std::vector<double> last_point;
  bool goes_longest_first = false;  ///< through its grid
  int64_t repeats_made = 0;         ///< of the last point
  Seconds seconds{};                ///< spent, against sweep.time
  AnyReason closing;                ///< why it makes no more trials, and will complete when those under way have
  int failures_in_a_row = 0;
  std::string caveat;            ///< why its earlier and later trials may not compare
  std::vector<RunId> suspended;  ///< trials that stopped with the sweep, and resume with it
  /// Points whose runs have been removed, which are not to be drawn again.
  std::vector<std::vector<double>> removed_points;
  int64_t removed_epochs = 0;              ///< that removed runs had spent
  std::vector<json::object> started_from;  ///< those of sweep.start_from that have been tried
  double submitted_at = 0;
  std::optional<double> ended_at;
};
BOOST_DESCRIBE_STRUCT(SweepRecord, (),
                      (id, name, submission, fingerprint, state, reason, message, settings, points_planned, points_made,
                       last_point, repeats_made, seconds, closing, failures_in_a_row, suspended, removed_points,
                       submitted_at, ended_at, caveat, goes_longest_first, removed_epochs, started_from, tags, note,
                       prerequisites, has_untold_end))

}  // namespace engine
