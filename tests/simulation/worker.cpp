#include "simulation/worker.hpp"

#include <csignal>

#include "experiment/document.hpp"

namespace engine::simulation {
namespace {

constexpr int64_t steps_per_epoch = 10;

int64_t whole(const wire::Job& job, const std::string& key) {
  return value_at(job.experiment, key).to_number<int64_t>();
}

Score score_of(const std::vector<EpochRecord>& history) {
  // The loss only falls.
  return {"val_loss", "min", history.empty() ? std::nullopt : std::optional(history.back())};
}

}  // namespace

PluginDescription description_of(const std::string& name) {
  if (name != "plugin" && name != "script") return {.name = name, .kind = PluginKind::callback};
  const bool is_plugin = name == "plugin";
  const std::vector<Key> keys{
      {.name = "size", .type = KeyType::integer, .required = true},
      {.name = "growth", .type = KeyType::integer, .required = true},
      {.name = "quality", .type = KeyType::integer, .default_value = "0", .memory_neutral = true}};
  return {.name = name,
          .abilities = {.uses_cuda = true, .saves = is_plugin, .counts_memory = is_plugin},
          .keys = {{.name = "model", .type = KeyType::table, .children = keys}}};
}

std::string model_of(const json::object& experiment) {
  json::object model = experiment.at("model").as_object();
  model.erase("quality");
  return dump_json(model);
}

SimulatedWorker::SimulatedWorker(Machine& machine, int its_pid, wire::Job its_job, WorkerEvents events)
    : pid(its_pid),
      job(std::move(its_job)),
      promised(job.limit),
      machine_(machine),
      timeline_(machine.timeline),
      events_(std::move(events)),
      abilities_(description_of(text_of(value_at(job.experiment, "model.plugin"))).abilities),
      limit_(job.limit),
      is_deaf_(timeline_.one_in(10)) {
  if (!job.devices.empty()) card = static_cast<size_t>(job.devices.front().name.back() - '0');
}

void SimulatedWorker::after(Seconds delay, std::function<void()> call) {
  timeline_.after(delay, plans_, [self = shared_from_this(), later = std::move(call)] { later(); });
}

void SimulatedWorker::tell(wire::FromWorker message) {
  int64_t* serial = wire::serial_of(message);
  if (serial != nullptr) *serial = ++last_serial_;
  if (const auto* progress = std::get_if<wire::Progress>(&message)) progress_ = *progress;
  if (has_begun_ && (serial != nullptr || std::holds_alternative<wire::Ended>(message))) journal().push_back(message);
  if (is_connected_) events_.message(std::move(message));
}

void SimulatedWorker::ask(wire::FromWorker question, std::function<void()> then) {
  on_answer_ = std::move(then);
  question_ = question;
  tell(std::move(question));
}

void SimulatedWorker::open() {
  is_open_ = true;
  if (job.kind == wire::JobKind::fit) after(Seconds(0.001), [this] { begin(); });
  for (const wire::ToWorker& message : std::exchange(held_back_, {})) send(message);
}

void SimulatedWorker::send(const wire::ToWorker& message) {
  if (const auto* limit = std::get_if<wire::Limit>(&message)) promised = limit->bytes;
  if (!is_open_) {
    held_back_.push_back(message);
    return;
  }
  const auto* command = std::get_if<wire::Command>(&message);
  if (command != nullptr && text_of(member(command->arguments, "reason")) == "preempted") folder().was_preempted = true;
  after(Seconds(0.001), [this, message] { receive(message); });
}

void SimulatedWorker::receive(const wire::ToWorker& message) {
  const auto* judged = std::get_if<wire::Judged>(&message);
  bool is_answer = judged != nullptr && judged->serial == last_serial_;
  if (const auto* limit = std::get_if<wire::Limit>(&message)) {
    limit_ = limit->bytes;
    is_answer = limit->is_answer;
  } else if (const auto* command = std::get_if<wire::Command>(&message)) {
    if (command->cause) {
      journal().emplace_back(wire::Leaving{*command->cause});
      order_ = {wire::Outcome::suspend, command->cause->reason.word()};
    } else if (!order_) {
      order_ = {command->name == "stop" ? wire::Outcome::suspend : wire::Outcome::finish,
                command->name != "early-stop" ? "pruned" : "early_stopping"};
    }
  }
  if (!is_answer || !on_answer_) return;
  question_.reset();
  std::exchange(on_answer_, nullptr)();
}

void SimulatedWorker::rejoin(int64_t heard, WorkerEvents events) {
  events_ = std::move(events);
  adopted_after_ = heard;
  after(timeline_.milliseconds(2, 100), [this, heard, adoption = machine_.lives] {
    if (adoption != machine_.lives || !has_begun_) return;
    is_connected_ = true;
    events_.message(wire::Rejoined{limit_});
    for (wire::FromWorker message : std::vector(journal())) {
      const int64_t* serial = wire::serial_of(message);
      if (serial == nullptr || *serial > heard) events_.message(std::move(message));
    }
    if (progress_) events_.message(*progress_);
    const bool is_being_measured = question_ && std::holds_alternative<wire::Measured>(*question_);
    if (measured_ && !is_being_measured)
      events_.message(wire::Measured{measured_->held, measured_->peak, measured_->process_peak, true});
    if (question_ && !std::holds_alternative<wire::Reported>(*question_)) events_.message(wire::FromWorker(*question_));
  });
}

void SimulatedWorker::start() {
  after(timeline_.milliseconds(5, 200), [this] {
    if (job.kind == wire::JobKind::describe) {
      tell(wire::Described{description_of(fs::path(job.plugin_files.at("")).stem())});
      end({});
    } else {
      events_.started(pid);
    }
  });
}

void SimulatedWorker::begin() {
  machine_.on_begin(*this);
  has_begun_ = true;
  history_ = folder().checkpoint;
  tell(wire::Started{history_, score_of(history_), std::ssize(history_)});
  begin_epoch();
}

void SimulatedWorker::begin_epoch() {
  if (std::ssize(history_) == whole(job, "fit.epochs")) {
    end({wire::Outcome::finish, "finished"});
    return;
  }
  const Bytes size =
      mebibytes(static_cast<uint64_t>(whole(job, "model.size") + (whole(job, "model.growth") * std::ssize(history_))));
  if (size + context > Machine::card_budget * 0.95) machine_.too_large.insert(model_of(job.experiment));
  if (abilities_.counts_memory && size > limit_) {
    ask(wire::Grow{size}, [this, size] { take(size); });
  } else {
    take(size);
  }
}

void SimulatedWorker::take(Bytes size) {
  const bool is_capped = abilities_.counts_memory && size > limit_;
  if (is_capped || machine_.used_on(card.value_or(0)) - held + size + context > Machine::card_total) {
    end({.outcome = wire::Outcome::fail,
         .reason = "out_of_memory",
         .shortage = wire::Shortage{false, abilities_.counts_memory ? size : Bytes()}});
    return;
  }
  held = size + context;
  const Bytes counted = abilities_.counts_memory ? size : Bytes();
  tell(wire::Progress{.step = (std::ssize(history_) * steps_per_epoch) + 1,
                      .step_time = Seconds(0.05),
                      .held = counted,
                      .peak = counted,
                      .epochs = whole(job, "fit.epochs"),
                      .saves = saves()});
  if (measured_) {
    train();
  } else {
    ask(measured_.emplace(counted, counted, machine_.private_memory(pid)), [this] { train(); });
  }
}

void SimulatedWorker::train() {
  after(timeline_.milliseconds(200, 1500), [this] {
    if (timeline_.one_in(60)) {
      ++folder().crashes;
      exit(SIGSEGV);
    } else if (!order_ || order_->outcome == wire::Outcome::finish) {
      report();
    } else if (!is_deaf_) {
      obey();
    }
  });
}

void SimulatedWorker::report() {
  const int64_t epoch = std::ssize(history_) + 1;
  const double loss = static_cast<double>(whole(job, "model.quality")) + (1.0 / static_cast<double>(epoch));
  history_.push_back({epoch, epoch * steps_per_epoch, Seconds(1), {{"val_loss", loss}}});
  if (saves()) folder().checkpoint = history_;
  ++folder().events;
  tell(wire::Happened{"simulated"});
  const wire::Reported reported{history_.back(), epoch, score_of(history_), true, epoch == whole(job, "fit.epochs"),
                                job.is_judged};
  const auto go_on = [this] {
    if (!obey()) begin_epoch();
  };
  if (job.is_judged) {
    ask(reported, go_on);
  } else {
    tell(reported);
    go_on();
  }
}

bool SimulatedWorker::obey() {
  if (order_) end(*order_);
  return order_.has_value();
}

void SimulatedWorker::end(wire::Ended ended) {
  if (has_begun_ && ended.outcome == wire::Outcome::finish) folder().is_finished = true;
  tell(std::move(ended));
  after(timeline_.milliseconds(1, 100), [this] { exit(0); });
}

void SimulatedWorker::kill() {
  if (!machine_.workers.contains(pid)) return;
  plans_ = std::make_shared<bool>();
  after(timeline_.milliseconds(1, 50), [this] { exit(SIGKILL); });
}

void SimulatedWorker::lose_supervisor() {
  events_ = {};
  is_connected_ = false;
  if (is_open_ && job.kind == wire::JobKind::fit) return;
  plans_ = std::make_shared<bool>();
  is_open_ = false;
  after(timeline_.milliseconds(1, 200), [this] { exit(1); });
}

void SimulatedWorker::exit(int status) {
  plans_.reset();
  machine_.workers.erase(pid);
  const WorkerEvents events = std::exchange(events_, {});
  if (!events.exited) return;
  if (adopted_after_) {
    replay_to_the_end(machine_, journal_name(job.run, job.attempt), *adopted_after_, events);
  } else {
    events.exited({status});
  }
}

void replay_to_the_end(Machine& machine, const std::string& journal, int64_t heard, const WorkerEvents& events) {
  const bool has_begun = machine.journal_files.contains(journal);
  for (wire::FromWorker message : has_begun ? machine.journal_files.at(journal) : std::vector<wire::FromWorker>{}) {
    const int64_t* serial = wire::serial_of(message);
    if (serial == nullptr || *serial > heard) events.message(std::move(message));
  }
  events.exited({.problem = "died", .is_unseen = true, .never_began = !has_begun});
}

}  // namespace engine::simulation
