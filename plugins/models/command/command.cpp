// A model that stands in for another program. One that uses the Python client moves in step with the fit loop, and
// stands still while callbacks run and state is saved. Any other is only watched.
#include <engine_sdk/model.hpp>
#include <sstream>

#include "client.hpp"
#include "description.hpp"
#include "epoch_metrics.hpp"
#include "launch.hpp"
#include "output/output_reader.hpp"
#include "program_services.hpp"
#include "value_text.hpp"

namespace command {
namespace {

using namespace engine_sdk;

constexpr const char* epoch_is_over_array = "command/epoch_is_over";
constexpr const char* holds_last_epoch_array = "command/holds_last_epoch";
/// In each part of a checkpoint that holds nothing of the program's.
constexpr const char* no_state_array = "command/resumes_itself";

constexpr double usual_exit_timeout = 300;
/// The engine has saved a client's state by then.
constexpr double usual_wait_before_sigterm = 4;

/// Any key, of which those that hold a number can change during the run.
Param optimizer_section() {
  return param::map(
      "optimizer", "Free-form, for the program to read. Its numbers are live",
      param::one_of("", "",
                    {param::string("", ""), param::boolean("", ""), param::array("", "", param::any("", "")),
                     param::map("", "", param::any("", "")), param::any("", "").live()}));
}

class Command {
 public:
  static uint64_t flags() { return ENGINE_MODEL_USES_CUDA; }

  static Params sections() {
    return {
        param::table(
            "model", "",
            {
                param::array("command", "The program and its arguments; {run.dir} and {dotted.key} are filled in",
                             param::string("", ""))
                    .required(),
                param::path("cwd", "Where it runs").or_else("'.'").must_exist(),
                param::map("args", "More arguments, by name; a nested table gives dotted names", param::any("", "")),
                param::choice("arg_style", "How args are written", {"--name value", "--name=value", "name=value"})
                    .or_else("'--name value'"),
                param::map("env", "More environment variables", param::any("", "")),
                param::map("metric_patterns", "For each metric, a regular expression that finds it in the output",
                           param::string("", ""))
                    .memory_neutral(),
                param::array("resume_args",
                             "For a program that keeps its own checkpoint: more arguments, from its second start on",
                             param::string("", ""))
                    .memory_neutral(),
                param::array("shared", "Paths, from cwd, that every run reads and writes in the project itself",
                             param::string("", ""))
                    .memory_neutral(),
                param::boolean("in_place", "Run in the project itself, on its files as they then are").memory_neutral(),
                param::duration("exit_timeout",
                                "How long a program that is stopped has to save and exit; by default 5m")
                    .memory_neutral(),
            }),
        param::map("data", "Free-form, for the program to read", param::any("", "")),
        optimizer_section(),
        param::table("fit", "", {param::integer("epochs", "").or_else(std::to_string(unlimited_epochs))}),
    };
  }

  static void check(Host host) {
    if (const Value steps = host.experiment()["fit"]["steps_per_epoch"]; steps.exists())
      steps.reject("the program decides where its epochs end. Remove this key, or pass it in model.args.");
    const OutputReader reader(host);
    const Invocation invocation = invocation_of(host);
    check_launch(host, invocation);
    describe_program(host, invocation, reader.names());
  }

  explicit Command(Host host)
      : host_(host),
        invocation_(invocation_of(host)),
        reader_(host),
        process_(prepare_launch(host, invocation_),
                 [this](const std::string& line, bool is_redraw) { reader_.read(line, is_redraw); }) {
    if (invocation_.resumes_itself) reader_.keep_journal();
    ask_for_time();
  }

  static Plan plan() { return {}; }
  void begin(uint32_t) { epoch_metrics_.clear(); }
  void metrics(uint32_t, const MetricSink& sink) const { epoch_metrics_.report(sink); }

  uint32_t step(uint32_t) {
    if (std::exchange(epoch_is_over_, false)) return ENGINE_EPOCH_DONE;
    if (is_finished_) return answer_finished();
    if (std::exchange(stands_still_, false))
      process_.send("go " + std::to_string(host_.run().epoch) + " " + std::to_string(host_.run().batch) + "\n");
    if (const auto answer = next_answer()) return *answer;
    if (process_.has_exited()) return answer_exit();
    process_.pump();
    if (process_.has_exited()) reader_.finish(process_.succeeded());
    return next_answer().value_or(ENGINE_WORKING);
  }

  void set_hyperparameter(const std::string& key, double value) {
    if (!reader_.is_idle())
      throw Error("a program that is read by metric_patterns cannot be told of a new " + key + ". Use engine_sdk.");
    process_.send("set " + number_text(value) + " " + key + "\n");
  }

  bool can_save() const { return offers_state_ && !process_.has_exited(); }

  void save(uint32_t part, const Writer& writer) {
    if (offers_state_) {
      ask_for_time();
      pull_state(process_, part, writer);
    } else {
      writer.value(no_state_array, true);
    }
    if (part != ENGINE_STATE_TRAINING) return;
    reader_.save(writer);
    writer.value(holds_last_epoch_array, holds_last_epoch_);
    writer.value(epoch_is_over_array, epoch_is_over_);
    epoch_metrics_.save(writer);
  }

  void load(uint32_t part, const Reader& reader) {
    auto arrays = reader.arrays();
    const auto is_marker = [](const engine_array* array) { return std::string_view(array->name) == no_state_array; };
    const bool has_state = std::ranges::none_of(arrays, is_marker);
    while (has_state && !has_client_) hear(await_message(process_));
    if (has_state && !offers_state_)
      throw Error("the run has a checkpoint, but the program no longer calls keep_state, so it cannot resume.");
    if (part == ENGINE_STATE_TRAINING) {
      reader.value(epoch_is_over_array, epoch_is_over_);
      epoch_metrics_.load(reader);
      if (!has_state) {
        reader_.load(reader);
        reader.value(holds_last_epoch_array, holds_last_epoch_);
      }
      std::erase_if(arrays, [](const engine_array* array) { return std::string(array->name).starts_with("command/"); });
    }
    if (has_state) push_state(process_, part, arrays);
  }

  void end(const engine_stop& ending) {
    const bool finishing = ending.outcome == ENGINE_FINISH;
    const std::string stop = "stop " + std::to_string(ending.outcome) + "\n";
    if (has_client_) process_.send(stop);
    // What follows the last epoch, such as exporting the model, takes as long as it takes.
    if (finishing &&
        (has_client_ || std::string_view(ending.reason) == "finished" || host_.run().epoch >= host_.run().epochs)) {
      while (!process_.has_exited() && !prints_another_epoch()) {
        process_.pump();
        // A later script of the same command, such as one that evaluates, must not wait for ever.
        while (const auto message = take_message(process_)) {
          if (message->verb == "ready") process_.send(stop);
        }
      }
      if (process_.has_exited() && !process_.succeeded()) throw Error(process_.exit_summary());
    }
    end_process();
    if (!finishing) return;
    describe_keys_used(host_, invocation_, has_client_);
    if (std::string_view(ending.reason) != "pruned") reader_.account_for_patterns();
  }

 private:
  std::optional<uint32_t> next_answer() {
    if (!reader_.reports().empty()) return answer_printed();
    while (const auto message = take_message(process_)) {
      if (const auto answer = hear(*message)) return answer;
    }
    return std::nullopt;
  }

  /// A watched program's last planned epoch is held open until it exits or prints another, so that nothing is missed.
  std::optional<uint32_t> answer_printed() {
    using enum Report::Place;
    const Report& report = reader_.reports().front();
    const engine_run& run = host_.run();
    const bool is_last = run.epoch + 1 >= run.epochs;
    if (holds_last_epoch_ && (is_last ? begins_epoch(report) : report.place != after_epoch)) {
      const bool is_surplus = is_last && !ends_by_itself() && reader_.is_surely_an_epoch(report, run.epochs);
      // One too many may be a validation before training, or a summary after it. Two are not.
      const bool overruns = is_surplus && has_two_more_epochs();
      if (is_surplus && !overruns && !process_.has_exited()) return std::nullopt;
      if (overruns)
        host_.record_event(
            "warning",
            "It went on past fit.epochs, so it is sent SIGTERM. To have it end by itself, pass it {fit.epochs}.");
      if (is_last && !overruns) plan_epochs(run.epoch + 2);
      holds_last_epoch_ = false;
      return answer_epoch();
    }
    const Report::Place place = report.place;
    for (const auto& [name, value] : report.metrics) epoch_metrics_.set(name, value);
    reader_.reports().pop_front();
    holds_last_epoch_ = holds_last_epoch_ || (place == ends_epoch && is_last);
    if (holds_last_epoch_ || place == within_epoch) return ENGINE_REPORTED_IN_STEP;
    return place == ends_epoch ? answer_epoch() : uint32_t{ENGINE_REPORTED};
  }

  /// It was told how many epochs to train, and may print more reports than that, such as one before the first.
  bool ends_by_itself() const {
    return invocation_.placeholders.contains("fit.epochs") &&
           host_.run().epochs >= host_.experiment()["fit"]["epochs"].integer();
  }

  static bool begins_epoch(const Report& report) {
    return report.place == Report::Place::ends_epoch || (report.place == Report::Place::within_epoch && report.label);
  }

  bool has_two_more_epochs() {
    const auto& reports = reader_.reports();
    const auto first = std::ranges::find(reports, Report::Place::ends_epoch, &Report::place);
    return first != reports.end() && std::any_of(first + 1, reports.end(), begins_epoch);
  }

  bool prints_another_epoch() {
    std::erase_if(reader_.reports(), [](const Report& report) { return !begins_epoch(report); });
    return !reader_.reports().empty();
  }

  /// Gives an answer for the fit loop if the message leaves the program standing still.
  std::optional<uint32_t> hear(const Message& message) {
    if (message.verb == "metric" || message.verb == "sample") {
      const auto [name, value] = named_number(message);
      message.verb == "metric" ? epoch_metrics_.set(name, value) : epoch_metrics_.add_sample(name, value);
      return std::nullopt;
    }

    if (message.verb == "finish") {
      // Left by `break` after a report, in an epoch that had no batches to count.
      is_finished_ = has_reported_ && host_.run().batch == 0;
      return is_finished_ ? answer_epoch() : answer_finished();
    }
    stands_still_ = true;
    if (message.verb == "step") return ENGINE_STEPPED;
    if (message.verb == "epoch") return answer_epoch();
    if (message.verb == "report") {
      if (message.rest == "late") return ENGINE_REPORTED;
      has_reported_ = true;
      return message.rest == "in-batch" || host_.run().batch == 0 ? ENGINE_REPORTED_IN_STEP : ENGINE_REPORTED;
    }
    if (message.verb == "ready") {
      greet(message);
    } else if (message.verb != "idle") {
      throw Error("the program's client said '" + message.verb.substr(0, 50) + "', which means nothing.");
    }
    return ENGINE_IDLE;
  }

  void greet(const Message& ready) {
    if (has_client_)
      throw Error("a second process began to train. Only one may use engine_sdk, such as the one of rank 0.");
    if (!reader_.is_idle())
      throw Error("the program reports through engine_sdk, so remove this table.", ENGINE_INVALID,
                  "model.metric_patterns");
    has_client_ = true;
    int64_t epochs = 0;
    std::istringstream(ready.rest) >> offers_state_ >> epochs;

    if (epochs > 0 && host_.run().epochs == unlimited_epochs) plan_epochs(epochs);
  }

  /// An epoch without batches counts as one step, so that it is measured, timed and saved.
  uint32_t answer_epoch() {
    has_reported_ = false;
    if (host_.run().batch > 0) return ENGINE_EPOCH_DONE;
    epoch_is_over_ = true;
    return ENGINE_STEPPED;
  }

  uint32_t answer_exit() {
    if (!process_.succeeded()) throw_exit(process_);
    // A program that showed no epochs has been one.
    if (std::exchange(holds_last_epoch_, false) || host_.run().step == 0) return answer_epoch();
    return answer_finished();
  }

  uint32_t answer_finished() {
    const engine_run& run = host_.run();
    if (run.epochs == unlimited_epochs) plan_epochs(run.epoch + (run.batch > 0 ? 1 : 0));
    return ENGINE_FINISHED;
  }

  void plan_epochs(int64_t epochs) const { host_.set_hyperparameter("fit.epochs", static_cast<double>(epochs)); }

  double exit_timeout(double usual) const {
    const Value timeout = host_.experiment()["model"]["exit_timeout"];
    return timeout.exists() ? timeout.number() : usual;
  }

  void ask_for_time() const { program_services(host_).needs_time(host_.get(), exit_timeout(usual_exit_timeout)); }

  void end_process() {
    ask_for_time();
    if (has_client_)
      process_.pump_until([&] { return process_.has_exited(); }, exit_timeout(usual_wait_before_sigterm));
    if (process_.has_exited()) return;
    ask_for_time();
    if (process_.terminate(exit_timeout(usual_exit_timeout))) return;
    host_.record_event("warning", "The program outlasted model.exit_timeout after SIGTERM, and was killed.");
    program_services(host_).was_killed(host_.get());
  }

  Host host_;
  Invocation invocation_;
  OutputReader reader_;
  Process process_;
  EpochMetrics epoch_metrics_;
  bool has_client_ = false;
  bool offers_state_ = false;
  bool stands_still_ = false;
  bool holds_last_epoch_ = false;
  bool has_reported_ = false;  ///< within this epoch, through the client
  bool is_finished_ = false;
  bool epoch_is_over_ = false;  ///< but the fit loop has only been told of its one step
};

}  // namespace
}  // namespace command

ENGINE_MODEL(command::Command, "command", "Runs a Python script, or any other program")
