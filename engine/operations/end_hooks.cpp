#include "operations/end_hooks.hpp"

#include <unistd.h>

#include "os/files.hpp"
#include "protocol/control.hpp"
#include "study/leaderboard.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int most_at_once = 8;
constexpr size_t longest_variable = 4000;

Environment with_summary(Environment environment, const backlog::EndCall& call) {
  environment["ENGINE_ID"] = call.subject;
  for (const auto& [name, key] :
       {std::pair{"ENGINE_NAME", "name"}, {"ENGINE_STATE", "state"}, {"ENGINE_MESSAGE", "message"}})
    environment[name] = valid_utf8(printable(text_of(member(call.input, key)), true).substr(0, longest_variable));
  return environment;
}

}  // namespace

Task<> EndHooks::recover() {
  std::vector<backlog::EndCall> calls;
  co_await storage_.read([&](Database& database) { calls = backlog::calls(database.sqlite()); });
  for (backlog::EndCall& call : calls) enqueue(std::move(call));
}

void EndHooks::on_moved(Run& run) {
  const RunRecord& record = run.record;
  if (record.sweep) {
    if (const SweepPtr sweep = sweeps_.find(*record.sweep)) on_saved(sweep);
  } else if (has_ended(record.state) && !run.spec.is_probe) {
    add({.subject = label(record.id),
         .submission = record.submission,
         .input = control::to_public(record),
         .submitter = run.spec.submitter},
        run.spec.experiment);
  }
}

void EndHooks::on_saved(const SweepPtr& sweep) {
  SweepRecord& record = sweep->record;
  if (!record.has_untold_end || !sweep->active_trials.empty()) return;
  const auto together = storage_.one_commit();
  record.has_untold_end = false;
  storage_.write([record](Database& database) { database.put(record); });
  json::object input = control::to_public(record);
  for (auto& [key, value] : public_results(*sweep->config, sweep->study, 1)) input[key] = std::move(value);
  const auto winner = record.reason == Reason::unused_parameter ? std::nullopt : sweep->study.winner();
  input["best"] = winner ? json::value(public_point(*sweep->config, sweep->study, *winner)) : json::value();
  add({.subject = label(record.id),
       .submission = record.submission,
       .input = std::move(input),
       .submitter = sweep->spec.submitter},
      sweep->config->document().tree);
}

void EndHooks::add(backlog::EndCall call, const json::object& experiment) {
  call.command = config_.on_end;
  if (const json::value& own = member(experiment, "on_end"); own.is_array()) decode(own, call.command);
  if (call.command.empty()) return;
  call.name = random_word();
  storage_.write([call](Database& database) { backlog::add_call(database.sqlite(), call); });
  enqueue(std::move(call));
}

void EndHooks::enqueue(backlog::EndCall call) {
  queue_.push_back(std::move(call));
  if (callers_ == most_at_once) return;
  ++callers_;
  loop_.spawn(work());
}

Task<> EndHooks::work() {
  while (!queue_.empty()) {
    const backlog::EndCall call = std::move(queue_.front());
    queue_.pop_front();
    try {
      // A full disk is when its user most needs to hear.
      co_await storage_.try_to_commit();
      const std::string problem = co_await make(call);
      storage_.write([name = call.name](Database& database) { backlog::forget_call(database.sqlite(), name); });
      if (!problem.empty()) co_await report(call.subject, problem);
      co_await storage_.until_committed();
      fs::remove(receipts_ / call.name);
    } catch (const std::exception& error) {
      log_line(fmt("The on_end of {} is left to the next supervisor: {}", call.subject, error.what()));
    }
  }
  --callers_;
  runs_.changed.notify();
}

Task<std::string> EndHooks::make(const backlog::EndCall& call) {
  const Submitter& submitter = call.submitter;
  const StoredEnvironment stored = submitter.environment.value_or(StoredEnvironment{});
  const fs::path receipt = receipts_ / call.name;
  make_directories(receipts_);
  std::vector<std::string> words{program_directory() / "engine-worker", "--on-end", receipt, submitter.directory,
                                 std::to_string(submitter.umask)};
  words.insert(words.end(), call.command.begin(), call.command.end());
  const Fd input = output_buffer();
  write_all(input.get(), dump_json(call.input, JsonStyle::strict) + "\n", "the input of on_end");
  ::lseek(input.get(), 0, SEEK_SET);
  const Fd output = output_buffer();
  const int pid = spawn({.arguments = std::move(words),
                         .environment = with_summary(environments_.recall(stored).value_or(stored.harmless), call),
                         .descriptors = {input.get(), output.get(), output.get()}});
  co_await loop_.until_done([&](const Loop::Done& done) { children_.watch(pid, [done](int) { done(nullptr); }); });
  const std::string outcome = try_read_file(receipt).value_or("");
  if (outcome == "ok") co_return "";
  const std::string said = replace_all(last_lines(fmt("/proc/self/fd/{}", output.get()), 3), "\n", " ");
  co_return std::string(trim(fmt("Its on_end {}. {}", outcome.empty() ? "was cut short" : outcome, valid_utf8(said))));
}

Task<> EndHooks::report(std::string subject, std::string problem) {
  log_line(fmt("{}: {}", subject, problem));
  const auto target = co_await lookup_.by_id(subject);
  if (!target) co_return;
  if (target->run) {
    runs_.note(*target->run, "warning", problem);
    target->run->record.warning = problem;
    runs_.save(target->run);
  } else {
    target->sweep->record.message = trim(target->sweep->record.message + " " + problem);
    sweeps_.save(target->sweep);
  }
}

}  // namespace engine
