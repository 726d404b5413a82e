#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "run/profile.hpp"
#include "run/record.hpp"

// What the supervisor and a worker say to each other.
namespace engine::wire {

/// Of the Job, and it only catches an upgrade under a running supervisor. A supervisor adopts the workers of older
/// ones, so the other messages may gain members, and no more: a worker passes over a message that it does not know.
inline constexpr int worker_protocol = 3;

/// With Job::inference, `fit` evaluates or predicts instead, and `check` checks that.
enum class JobKind { describe, check, fit };
BOOST_DESCRIBE_ENUM(JobKind, describe, check, fit)

struct JobDevice {
  std::string name;
  bool is_gpu = false;
};
BOOST_DESCRIBE_STRUCT(JobDevice, (), (name, is_gpu))

/// What a script may do on its cards.
struct CardTerms {
  bool is_lent = false;  ///< to other runs, so it must ask before it makes a context
  Bytes cap;             ///< on its allocator; 0 for none

  bool operator==(const CardTerms&) const = default;
};
BOOST_DESCRIBE_STRUCT(CardTerms, (), (is_lent, cap))

/// The first message, and the worker's only job.
struct Job {
  static constexpr const char* tag = "job";
  int protocol = worker_protocol;
  JobKind kind = JobKind::fit;
  std::map<std::string, std::string> environment;
  std::string directory = "/";
  unsigned umask = 022;
  std::string log;
  std::map<std::string, std::string> plugin_files;  ///< by the reference that the experiment uses
  json::object experiment;
  std::optional<Inference> inference;
  Seconds grace{10};
  bool standalone = false;         ///< no supervisor is listening, and `environment` only adds to the worker's own
  std::optional<FrozenCode> code;  ///< a check goes by its paths, and gives the rest
  std::string data_pins;
  bool keeps = false;   ///< of a check: what it freezes is for a submission
  json::object inputs;  ///< the hashes that its data and files had when it was submitted

  RunId run{};
  std::string run_dir;
  std::string token;
  std::string journal;  ///< "" if no later supervisor can adopt it
  std::string socket;   ///< where one connects, unless a node agent is in between
  int attempt = 0;
  int extensions = 0;
  std::vector<JobDevice> devices;
  Bytes limit;
  CardTerms terms;
  std::string claim_file;  ///< in which it keeps one byte locked, to show other people's supervisors that it lives
  int64_t claim_ticket = 0;
  std::vector<std::string> live_keys;
  std::vector<Change> changes;
  std::vector<std::string> swept_keys;
  Footprint capacity;         ///< the most that it could ever be given
  bool was_measured = false;  ///< in an earlier run like it
  bool is_probe = false;      ///< of `engine memory`: it ends once it is measured, and saves nothing
  bool is_judged = false;     ///< by a pruner, at each report
  bool is_choosing = false;   ///< its micro-batch, which may yet be halved
};
BOOST_DESCRIBE_STRUCT(Job, (),
                      (protocol, kind, environment, directory, umask, log, plugin_files, experiment, grace, standalone,
                       run, run_dir, token, attempt, extensions, devices, limit, live_keys, changes, capacity,
                       was_measured, is_probe, is_judged, is_choosing, inference, code, data_pins, keeps, inputs,
                       journal, socket, swept_keys, terms, claim_file, claim_ticket))

/// For the callback chain.
struct Command {
  static constexpr const char* tag = "command";
  int64_t ticket = 0;  ///< 0 if no answer is wanted
  std::string name;
  json::object arguments;
  int64_t change = 0;  ///< the serial of the Change that this makes, if any
  std::optional<StopCause> cause;
};
BOOST_DESCRIBE_STRUCT(Command, (), (ticket, name, arguments, change, cause))

/// What the worker may hold on each device: the whole process on a CPU, and all but the context on a GPU.
struct Limit {
  static constexpr const char* tag = "limit";
  Bytes bytes;
  bool is_answer = false;
  CardTerms terms;
};
BOOST_DESCRIBE_STRUCT(Limit, (), (bytes, is_answer, terms))

/// Answers Reported in a judged run. If the run is pruned, that command has come first.
struct Judged {
  static constexpr const char* tag = "judged";
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Judged, (), (serial))

/// How many other runs are running, when that has changed.
struct Neighbours {
  static constexpr const char* tag = "neighbours";
  int count = 0;
};
BOOST_DESCRIBE_STRUCT(Neighbours, (), (count))

/// The first word of a supervisor that adopts it. It answers with Rejoined, and then says again all that is not stored.
struct Rejoin {
  static constexpr const char* tag = "rejoin";
  int64_t heard = 0;
};
BOOST_DESCRIBE_STRUCT(Rejoin, (), (heard))

/// Its messages up to this one are on disk, so its journal can do without them.
struct Stored {
  static constexpr const char* tag = "stored";
  int64_t heard = 0;
};
BOOST_DESCRIBE_STRUCT(Stored, (), (heard))

using ToWorker = std::variant<Job, Command, Limit, Judged, Neighbours, Rejoin, Stored>;

// A message that must be taken in exactly once has a `serial`, from 1 in each attempt.

struct Described {
  static constexpr const char* tag = "described";
  PluginDescription description;
};
BOOST_DESCRIBE_STRUCT(Described, (), (description))

struct Checked {
  static constexpr const char* tag = "checked";
  json::value data_shapes;
  ProgramDescription program;
  std::optional<FrozenCode> code;
};
BOOST_DESCRIBE_STRUCT(Checked, (), (data_shapes, program, code))

/// What it runs on is not what was submitted, or was not known then.
struct Provenance {
  static constexpr const char* tag = "provenance";
  json::object inputs;
  std::optional<FrozenCode> code;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Provenance, (), (inputs, code, serial))

struct Happened {
  static constexpr const char* tag = "happened";
  std::string kind;
  std::string message;
  int64_t step = 0;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Happened, (), (kind, message, step, serial))

/// The checkpoint is the authority, so this replaces what the supervisor had.
struct Started {
  static constexpr const char* tag = "started";
  std::vector<EpochRecord> history;
  Score score;
  int64_t epochs_done = 0;
  int64_t logged = 0;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Started, (), (history, score, epochs_done, logged, serial))

struct Logged {
  static constexpr const char* tag = "logged";
  int64_t after = 0;  ///< how many rows came before these
  std::vector<StepRecord> rows;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Logged, (), (after, rows, serial))

/// What a script has shown of itself as it runs.
struct Learnt {
  static constexpr const char* tag = "learnt";
  std::optional<Attachment> attached;
  std::optional<json::object> settings;
  std::optional<std::string> started;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Learnt, (), (attached, settings, started, serial))

struct Progress {
  static constexpr const char* tag = "progress";
  int64_t step = 0;
  int64_t batch = 0;
  int64_t steps_per_epoch = 0;
  bool validating = false;
  Seconds step_time{};
  Seconds seconds{};
  json::object metrics;
  Bytes held;  ///< in the terms of Limit, as far as the model's allocator knows
  Bytes peak;
  int64_t epochs = 0;   ///< planned, which a plugin may change
  bool saves = false;   ///< some models know this only once they run
  std::string warning;  ///< the watchdog's
};
BOOST_DESCRIBE_STRUCT(Progress, (),
                      (step, batch, steps_per_epoch, validating, step_time, seconds, metrics, held, peak, epochs, saves,
                       warning))

/// A report of metrics, or the last one again with more in it.
struct Reported {
  static constexpr const char* tag = "reported";
  EpochRecord record;
  int64_t epochs_done = 0;
  Score score;
  bool is_notable = true;  ///< it ends an epoch or has the monitor, and has not been shown before
  bool is_last = false;    ///< the training is as good as over, so pruning would save nothing
  bool awaits_verdict = false;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(Reported, (), (record, epochs_done, score, is_notable, is_last, awaits_verdict, serial))

/// The first steps are over. On a GPU, or if it is choosing, the worker then stands still until a Limit answers it.
struct Measured {
  static constexpr const char* tag = "measured";
  Bytes held;
  Bytes peak;
  Bytes process_peak;
  bool is_repeated = false;  ///< for a supervisor that adopts it, and it is not waiting
};
BOOST_DESCRIBE_STRUCT(Measured, (), (held, peak, process_peak, is_repeated))

/// Answered at once with a Limit.
struct Grow {
  static constexpr const char* tag = "grow";
  Bytes bytes;
};
BOOST_DESCRIBE_STRUCT(Grow, (), (bytes))

/// How a script stands with its cards: at each change, and now and then for a supervisor that adopts it.
struct CardUse {
  static constexpr const char* tag = "card_use";
  bool asks_first = false;
  bool has_asked = false;
  Bytes cap;  ///< the one in force; 0 for none

  bool operator==(const CardUse&) const = default;
};
BOOST_DESCRIBE_STRUCT(CardUse, (), (asks_first, has_asked, cap))

struct CommandDone {
  static constexpr const char* tag = "done";
  int64_t ticket = 0;
  int64_t change = 0;
  Position at;
  std::string error;
  int64_t serial = 0;
};
BOOST_DESCRIBE_STRUCT(CommandDone, (), (ticket, change, at, error, serial))

/// A save has got this far, which extends the grace period.
struct Saving {
  static constexpr const char* tag = "saving";
  Bytes bytes;
};
BOOST_DESCRIBE_STRUCT(Saving, (), (bytes))

/// What it may take to leave, besides its grace period. It counts from now if it is leaving already.
struct NeedsTime {
  static constexpr const char* tag = "needs_time";
  Seconds time{};
};
BOOST_DESCRIBE_STRUCT(NeedsTime, (), (time))

/// What an earlier supervisor told it, and may not have stored.
struct Leaving {
  static constexpr const char* tag = "leaving";
  StopCause cause;
};
BOOST_DESCRIBE_STRUCT(Leaving, (), (cause))

struct Rejoined {
  static constexpr const char* tag = "rejoined";
  Bytes limit;
};
BOOST_DESCRIBE_STRUCT(Rejoined, (), (limit))

/// In the order of the ABI's constants.
enum class Outcome { suspend, finish, fail };
BOOST_DESCRIBE_ENUM(Outcome, suspend, finish, fail)

struct Shortage {
  bool on_host = false;
  Bytes needed;  ///< in the terms of Limit; 0 if it is not known
};
BOOST_DESCRIBE_STRUCT(Shortage, (), (on_host, needed))

/// The last message.
struct Ended {
  static constexpr const char* tag = "ended";
  Outcome outcome = Outcome::finish;
  std::string reason;
  std::string message;
  std::string key_path;
  std::optional<int64_t> weights_epoch;
  std::optional<Shortage> shortage;
  MemoryProfile profile;  ///< of a probe
  ProgramDescription program;
  json::object summary;
  Score score;           ///< with the summary, if there is one
  std::string leftover;  ///< a checkpoint that a script found in the project and loaded, unasked
};
BOOST_DESCRIBE_STRUCT(Ended, (),
                      (outcome, reason, message, key_path, weights_epoch, shortage, profile, program, summary, score,
                       leftover))

using FromWorker = std::variant<Described, Checked, Happened, Started, Progress, Reported, Measured, Grow, CommandDone,
                                Saving, NeedsTime, Ended, Provenance, Leaving, Rejoined, Logged, Learnt, CardUse>;

/// Null for a kind of message that has none.
int64_t* serial_of(FromWorker& message);

std::string to_frame(const ToWorker& message);
std::string to_frame(const FromWorker& message);

/// Takes the first whole frame off `buffer`, if there is one. Throws if it is not a message.
bool take_frame(std::string& buffer, ToWorker& message);
bool take_frame(std::string& buffer, FromWorker& message);

/// How long a run that was told to stop has before it is killed.
inline Seconds grace_period(Seconds base, Seconds step_time) { return base + (3 * step_time); }
/// The same, from the moment that a save reports progress: long enough for a slow disk to sync it.
inline Seconds saving_period(Seconds base, Bytes written) {
  return base + Seconds(1 + (static_cast<double>(written.count()) / 10e6));
}

}  // namespace engine::wire
