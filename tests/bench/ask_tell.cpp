// Drives a sweep's sampler and pruner as the supervisor does, one trial at a time and without a process for each. It
// prints a point's parameters as a line of JSON, and reads a line with its whole curve: for each metric, an array. Of
// that it takes only as many epochs as the pruner lets it. The last line that it prints says how the sweep ended.
//
// ask-tell [--cannot-resume] SWEEP.toml...: each sweep learns from the one before.

#include <iostream>

#include "study/budget.hpp"
#include "study/leaderboard.hpp"

namespace engine {
namespace {

class Driver {
 public:
  Driver(const std::string& file, const Driver* earlier, bool can_resume)
      : config_(std::make_shared<SweepConfig>(read_experiment(file))),
        study_(config_,
               earlier != nullptr ? std::vector{earlier->study_.lesson_for(config_->axes())} : std::vector<Lesson>()),
        can_resume_(can_resume) {}

  json::object run() {
    while (!is_spent()) {
      if (const auto waiting = study_.next_to_resume(outlook())) {
        ++resumes_;
        train(*waiting);
      } else if (has_runs_left(record_, *config_, study_)) {
        train(make_trial());
      } else {
        break;
      }
    }
    while (const auto leader = study_.waiting_leader()) train(*leader);
    const auto winner = study_.winner();
    json::object ending = public_goals(*config_, study_);
    ending["winner"] = winner ? json::value(study_.entries().at(*winner).mean) : json::value();
    ending["epochs"] = epochs_spent(record_, study_);
    ending["resumes"] = resumes_;
    ending["slowest"] = slowest_.count();
    return ending;
  }

 private:
  bool is_spent() const { return !budget_spent(record_, *config_, study_).empty(); }
  search::Outlook outlook() const { return outlook_of(record_, *config_, study_, 1); }

  RunId make_trial() {
    const auto began = Clock::now();
    record_.last_point = study_.chooser(record_.points_made, record_.last_point)();
    slowest_ = std::max<Seconds>(slowest_, Clock::now() - began);
    study_.mark_tried(record_.last_point);
    const int64_t number = ++record_.points_made;
    record_.repeats_made = 1;
    auto& [run, curves] = trials_[RunId{number}];
    run = {.id = RunId{number},
           .trial = {.point = number, .is_spared = search::is_spared(number)},
           .params = config_->params_of(record_.last_point),
           .monitor = "loss"};
    std::cout << dump_json(json::object{{"params", run.params}}) << '\n' << std::flush;
    std::string line;
    std::getline(std::cin, line);
    const json::value answer = parse_json(line);
    run.epochs = answer.at("epochs").as_int64();
    curves = answer.at("curves").as_object();
    return run.id;
  }

  void train(RunId id) {
    auto& [run, curves] = trials_.at(id);
    run.state = State::running;
    run.trial.is_set_aside = false;
    study_.note(run);
    // One that is resumed only to end needs no further epoch.
    while (run.state == State::running && !is_spent()) {
      for (const auto& [name, curve] : curves) run.metrics[name] = curve.at(run.epoch);
      run.step = ++run.epoch;
      const EpochRecord report{.epoch = run.epoch, .step = run.step, .metrics = run.metrics};
      const double loss = number_of(run.metrics.at("loss"));
      if (!std::isfinite(loss)) {
        std::tie(run.state, run.reason) = std::pair(State::failed, Reason::nan);
        break;
      }
      if (!run.best || loss < number_of(run.best->metrics.at("loss"))) run.best = report;
      study_.note(run);
      const bool is_last = run.epoch == run.epochs || is_spent();
      const Study::Verdict verdict = study_.judge(run, report, is_last, can_resume_, outlook());
      run.trial.is_set_aside = verdict.may_go_on;
      if (is_last || !verdict.message.empty()) run.state = is_last ? State::completed : State::pruned;
    }
    if (run.state == State::running) run.state = State::completed;
    study_.note(run);
  }

  std::shared_ptr<const SweepConfig> config_;
  Study study_;
  bool can_resume_;
  SweepRecord record_;
  std::map<RunId, std::pair<RunRecord, json::object>> trials_;
  int64_t resumes_ = 0;
  Seconds slowest_{};
};

}  // namespace
}  // namespace engine

int main(int count, char** words) {
  const std::vector<std::string> arguments(words + 1, words + count);
  const bool can_resume = arguments.empty() || arguments.front() != "--cannot-resume";
  std::unique_ptr<engine::Driver> driver;
  for (size_t at = can_resume ? 0 : 1; at < arguments.size(); ++at) {
    driver = std::make_unique<engine::Driver>(arguments[at], driver.get(), can_resume);
    std::cout << engine::dump_json(driver->run()) << '\n' << std::flush;
  }
  return 0;
}
