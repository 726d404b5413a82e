#include "conversation.hpp"

#include <algorithm>
#include <engine_sdk/metric_name.hpp>
#include <sstream>

#include "../monitors.hpp"
#include "../value_text.hpp"

namespace command {
namespace {

using namespace engine_sdk;

constexpr const char* rate_key = "optimizer.learning_rate";
constexpr const char* epoch_is_over_array = "command/epoch_is_over";
constexpr const char* holds_last_epoch_array = "command/holds_last_epoch";
constexpr const char* pinned_rate_array = "command/pinned_rate";
/// In each part of a checkpoint that holds nothing of the program's.
constexpr const char* no_state_array = "command/resumes_itself";
constexpr const char* unsaved_array = "command/unsaved";

}  // namespace

Conversation::Conversation(Host host, const Invocation& invocation, OutputReader& reader, Process& process)
    : host_(host), invocation_(invocation), reader_(reader), process_(process) {
  ask_for_time();
}

uint32_t Conversation::step() {
  if (std::exchange(epoch_is_over_, false) && host_.run().batch > 0) return ENGINE_EPOCH_DONE;
  if (is_finished_) return answer_finished();
  // A step whose report has ended the fit has been counted with that.
  const bool is_cut =
      deferred_ && !deferred_->verb.starts_with("fit") && program_services(host_).fit_is_over(host_.get()) != 0;
  if (is_cut) {
    deferred_.reset();
    has_heard_metrics_ = false;
  }
  if (std::exchange(stands_still_, false) || is_cut) go_on();
  if (fits_.stage() == Fits::Stage::closing) {
    fits_.release();
    return ENGINE_IDLE;
  }
  std::optional<uint32_t> answer = next_answer();
  if (!answer && process_.has_exited()) return answer_exit();
  if (!answer) {
    process_.pump();
    if (process_.has_exited()) reader_.finish(process_.succeeded());
    answer = next_answer();
  }
  if (answer) arrivals_.judge(false);
  return answer.value_or(ENGINE_WORKING);
}

void Conversation::go_on() {
  const engine_run& run = host_.run();
  if (fits_.stage() == Fits::Stage::training && program_services(host_).fit_is_over(host_.get()) != 0) {
    process_.send("cut\n");
    return;
  }
  process_.send("go " + std::to_string(run.epoch - run.earlier_epochs) + " " + std::to_string(run.batch) + " " +
                std::to_string(run.step) + "\n");
}

void Conversation::set(const std::string& key, double value) {
  const bool is_pinned = key == rate_key && (attachment_.abilities & ENGINE_PROGRAM_TAKES_RATE) != 0 && !has_sdk_loop_;
  if (!is_pinned && reader_.has_patterns())
    throw Error("a program that is read by metric_patterns cannot be told of a new " + key + ". Use engine_sdk.");
  if (!is_pinned && !attachment_.what.empty() && !imports_sdk_)
    throw Error("the script does not take a new " + key + ". Give it engine_sdk's run.on_change.");
  if (is_pinned) pinned_rate_ = value;
  process_.send("set " + number_text(value) + " " + key + "\n");
}

void Conversation::send_pinned_rate() {
  if (std::exchange(owes_pinned_rate_, false) && !std::isnan(pinned_rate_))
    process_.send("set " + number_text(pinned_rate_) + " " + rate_key + "\n");
}

void Conversation::save(uint32_t part, const Writer& writer) {
  if (offers_state_ || fits_.offers_state()) {
    ask_for_time();
    if (const std::string problem = pull_state(process_, part, writer); !problem.empty()) {
      writer.text(unsaved_array, problem);
      host_.record_event("warning", "Its state cannot be saved, so it trains on and cannot be paused: " + problem);
      fits_.give_up_state();
      attachment_.abilities &= ENGINE_PROGRAM_TAKES_RATE | ENGINE_PROGRAM_FINISHES_EARLY;
      attachment_.announce(host_, false);
    }
  } else {
    writer.value(no_state_array, true);
  }
  if (part != ENGINE_STATE_TRAINING) return;
  reader_.save(writer);
  logged_.save(writer);
  metrics_.save(writer);
  writer.value(holds_last_epoch_array, watched_.holds_last_epoch);
  writer.value(epoch_is_over_array, epoch_is_over_);
  writer.value(pinned_rate_array, pinned_rate_);
}

void Conversation::load(uint32_t part, const Reader& reader) {
  if (reader.find(unsaved_array) != nullptr)
    throw Error("it cannot resume, since its state could not be saved: " + std::string(reader.text(unsaved_array)));
  const bool has_state = has_state_to_load_ = reader.find(no_state_array) == nullptr;
  // On the way, it may replay fits that it has finished.
  while (has_state && !has_sdk_loop_ && fits_.stage() != Fits::Stage::opening && !fits_.offers_state()) {
    const Message message = await_message(process_);
    take_notes();
    if (hear(message) && message.verb != "ready" && std::exchange(stands_still_, false)) go_on();
  }
  has_state_to_load_ = false;
  if (has_state && has_sdk_loop_ && !offers_state_)
    throw Error("the run has a checkpoint, but the program no longer calls keep_state, so it cannot resume.");
  auto arrays = reader.arrays();
  if (part == ENGINE_STATE_TRAINING) {
    reader.value(epoch_is_over_array, epoch_is_over_);
    if (reader.find(pinned_rate_array) != nullptr) reader.value(pinned_rate_array, pinned_rate_);
    owes_pinned_rate_ = true;
    metrics_.load(reader);
    logged_.load(reader);
    if (!has_state) {
      reader_.load(reader);
      reader.value(holds_last_epoch_array, watched_.holds_last_epoch);
    }
    std::erase_if(arrays, [](const engine_array* array) { return std::string(array->name).starts_with("command/"); });
  }
  if (!has_state) return;
  push_state(process_, part, arrays);
  if (part == ENGINE_STATE_TRAINING && fits_.stage() == Fits::Stage::opening) fits_.after_loading();
}

std::optional<uint32_t> Conversation::next_answer() {
  take_notes();
  if (process_.has_exited()) logged_.end_validation();
  const bool is_watched = !has_sdk_loop_ && !is_in_fits();
  if (is_watched && (logged_.releases_printed() || process_.has_exited())) {
    if (const auto answer = watched_.next(process_.has_exited()))
      return answer == ENGINE_EPOCH_DONE ? answer_epoch() : answer;
  }
  while (const auto message = deferred_ ? std::exchange(deferred_, {}) : take_message(process_)) {
    if (const auto answer = hear(*message)) return answer;
  }
  return std::nullopt;
}

void Conversation::take_notes() {
  while (const auto note = take_note(process_)) {
    const std::string& verb = note->verb;
    if (verb == "log" || verb == "tracked" || verb == "validated") {
      // What a script does before the point that it resumes at has been recorded.
      if (!fits_.is_replaying() && !has_state_to_load_) logged_.take(*note);
    } else if (verb == "summary" || (verb == "scored" && !reader_.has_patterns() && !has_sdk_loop_)) {
      const auto [name, value] = named_number(*note);
      tell_engine(host_, &engine_program_services::summarize, name.c_str(), value, verb == "summary" ? 1 : 0);
      from_client_.insert(name);
    } else if (verb == "source") {
      logged_.expect_a_source();
      imports_sdk_ = imports_sdk_ || note->rest == "sdk";
    } else if (verb == "settings") {
      tell_engine(host_, &engine_program_services::settings, note->rest.c_str());
    } else if (verb == "warning") {
      host_.record_event("warning", note->rest);
    } else if (verb == "arrived" || verb == "missed" || verb == "unclaimed") {
      arrivals_.take(*note);
    }
  }
}

/// True for a message after which the program has gone on.
bool Conversation::hear_news(const Message& message) {
  if (message.verb == "metric" || message.verb == "sample") {
    const auto [name, value] = named_number(message);
    if (reader_.has_patterns()) return true;
    message.verb == "metric" ? metrics_.set(name, value) : metrics_.add_sample(name, value);
    from_client_.insert(name);
    has_heard_metrics_ = true;
    // The val_loss that it looks for by default must not take the place of the framework's val/loss.
    if (!reader_.is_idle() && is_validation_metric(name) && monitored_metrics(host_).empty()) reader_.stop_looking();
  } else if (message.verb == "trace" || message.verb == "log") {
    logged_.take(message);
  } else if (message.verb == "rate") {
    tell_engine(host_, &engine_program_services::observe, rate_key, named_number(message).value);
  } else if (message.verb == "attached") {
    attachment_ = Attachment::in(message);
    if (!fits_.is_replaying() && !has_state_to_load_) attachment_.announce(host_, invocation_.resumes_itself);
  } else if (message.verb == "leave") {
    fits_.leave();
  } else {
    return message.verb == "exiting";
  }
  return true;
}

/// Gives an answer for the fit loop if the message leaves the program standing still.
std::optional<uint32_t> Conversation::hear(const Message& message) {
  if (hear_news(message)) return std::nullopt;
  const std::string& verb = message.verb;
  if (const auto answer = report_before(message)) return answer;
  if (verb == "fit" || verb == "begun" || verb == "fit_end") return hear_of_fit(message);
  if (verb == "tick") return hear_tick(message);
  if (verb == "finish") {
    // Left by `break` after a report, in an epoch that had no batches to count.
    is_finished_ = has_reported_ && host_.run().batch == 0;
    return is_finished_ ? answer_epoch() : answer_finished();
  }
  stands_still_ = true;
  has_heard_metrics_ = false;
  if (verb == "step") {
    logged_.counts_steps = true;
    epoch_is_over_ = message.rest == "last";
    return ENGINE_STEPPED;
  }
  if (verb == "epoch") return answer_epoch();
  if (verb == "logged" || verb == "report") {
    const bool is_news = logged_.take_report() || (verb == "report" && (has_sdk_loop_ || !metrics_.empty()));
    if (is_news) return answer_report(message.rest);
    stands_still_ = false;
    go_on();
    return std::nullopt;
  }
  if (verb == "ready") {
    greet(message);
  } else if (verb != "idle") {
    throw Error("the program's client said '" + verb.substr(0, 50) + "', which means nothing.");
  }
  return ENGINE_IDLE;
}

/// In a fit, what the script has printed or logged itself is reported with the step that it follows.
std::optional<uint32_t> Conversation::report_before(const Message& message) {
  const std::string& verb = message.verb;
  const bool follows_fit = verb == "fit" && fits_.stage() == Fits::Stage::closed && !fits_.is_replaying();
  const bool is_in_fit = fits_.stage() == Fits::Stage::training && verb != "idle" && verb != "fit" && verb != "tick";
  if (!follows_fit && !is_in_fit) return std::nullopt;
  if (message.rest == "last" || verb == "epoch" || follows_fit) {
    process_.flush_output();
    reader_.finish(true);
  }
  // A fit that is cut short within an epoch validates once more.
  const bool has_last_report = verb == "fit_end" && std::exchange(has_heard_metrics_, false);
  bool is_news = (verb != "report" && logged_.take_report()) || has_last_report;
  auto& printed = reader_.reports();
  for (; !is_news && !printed.empty(); printed.pop_front()) {
    for (const auto& [name, value] : printed.front().metrics) {
      if (from_client_.contains(name)) continue;
      metrics_.set(name, value);
      is_news = true;
    }
  }
  if (!is_news) return std::nullopt;
  deferred_ = message;
  return verb == "step" || message.rest == "in-batch" ? ENGINE_REPORTED_IN_STEP : ENGINE_REPORTED;
}

std::optional<uint32_t> Conversation::hear_of_fit(const Message& message) {
  if (message.verb == "fit") {
    if (has_sdk_loop_) throw Error("a second process began to train, beside one that uses engine_sdk.");
    logged_.loop = LoggedMetrics::Loop::framework;
    logged_.counts_steps = true;
    if (fits_.is_replaying()) reader_.discard();
    const auto abandoned = fits_.open(message, has_state_to_load_);
    if (abandoned) deferred_ = message;
    return abandoned;
  }
  stands_still_ = true;
  if (message.verb == "fit_end") {
    pinned_rate_ = NAN;
    return fits_.end();
  }
  // Such as those of Lightning's sanity check.
  reader_.discard();
  logged_.take_report();
  send_pinned_rate();
  return fits_.begin(message);
}

std::optional<uint32_t> Conversation::hear_tick(const Message& message) {
  if (is_in_fits() || has_state_to_load_) {
    go_on();
    return std::nullopt;
  }
  const bool has_new_model = message.rest.ends_with("new-model");
  if (has_new_model) {
    process_.flush_output();
    reader_.finish(true);
  }
  // Those reports are of the steps before this one.
  const bool has_printed = reader_.end_validation();
  if ((logged_.end_validation() || has_printed || has_new_model) && !std::exchange(has_deferred_tick_, true)) {
    deferred_ = message;
    return ENGINE_WORKING;
  }
  if (has_new_model && watched_.begin_model()) {
    deferred_ = message;
    return answer_epoch();
  }
  has_deferred_tick_ = false;
  const auto now = Clock::now();
  if (std::exchange(logged_.counts_steps, true))
    tick_seconds_ = std::chrono::duration<double>(now - last_tick_).count();
  last_tick_ = now;
  handles_sigterm_ = message.rest.starts_with('1');
  stands_still_ = true;
  send_pinned_rate();
  return ENGINE_STEPPED;
}

void Conversation::greet(const Message& ready) {
  if (has_sdk_loop_)
    throw Error(
        "a second process began to train with engine_sdk. Several may only as the ranks of one torch.distributed job.");
  if (reader_.has_patterns())
    throw Error("the program reports through engine_sdk, so remove this table.", ENGINE_INVALID,
                "model.metric_patterns");
  has_sdk_loop_ = true;
  fits_.leave();
  reader_.stop_looking();
  logged_.loop = LoggedMetrics::Loop::sdk;
  int64_t epochs = 0;
  std::istringstream(ready.rest) >> offers_state_ >> epochs;
  if (epochs > 0 && host_.run().epochs == unlimited_epochs) plan_epochs(host_, epochs);
}

uint32_t Conversation::answer_report(const std::string& place) {
  if (place == "late") return ENGINE_REPORTED;
  has_reported_ = true;
  return place == "in-batch" || host_.run().batch == 0 ? ENGINE_REPORTED_IN_STEP : ENGINE_REPORTED;
}

/// An epoch without batches counts as one step, so that it is measured, timed and saved.
uint32_t Conversation::answer_epoch() {
  has_reported_ = false;
  if (host_.run().batch > 0) return ENGINE_EPOCH_DONE;
  epoch_is_over_ = true;
  return ENGINE_STEPPED;
}

uint32_t Conversation::answer_exit() {
  if (!process_.succeeded()) throw_exit(process_);
  if (fits_.is_replaying()) throw Error("the script ended before it came to the fit that the run resumes in.");
  // A program that showed no epochs has been one.
  if (std::exchange(watched_.holds_last_epoch, false) || (host_.run().step == 0 && !is_in_fits()))
    return answer_epoch();
  return answer_finished();
}

uint32_t Conversation::answer_finished() {
  const engine_run& run = host_.run();
  if (run.batch == 0) keep_last_figures();
  if (run.epochs == unlimited_epochs) plan_epochs(host_, run.epoch - run.earlier_epochs + (run.batch > 0 ? 1 : 0));
  return ENGINE_FINISHED;
}

/// What has been logged or printed since the last epoch, such as a test score.
void Conversation::keep_last_figures() {
  Metrics figures = metrics_.values();
  for (const Report& report : is_in_fits() ? std::exchange(reader_.reports(), {}) : std::deque<Report>{}) {
    for (const auto& [name, value] : report.metrics) {
      if (!from_client_.contains(name)) figures[name] = value;
    }
  }
  for (const auto& [name, value] : figures)
    tell_engine(host_, &engine_program_services::summarize, name.c_str(), value, 0);
  metrics_.clear();
}

}  // namespace command
