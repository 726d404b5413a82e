#include "supervisor/errand.hpp"

#include <unistd.h>

#include "os/files.hpp"
#include "supervisor/supervisor.hpp"
#include "text/format.hpp"

namespace engine {

std::string describe_death(const Exit& exit, const std::string& last_lines) {
  const std::string how = exit.status ? describe_exit(*exit.status) : exit.problem;
  return last_lines.empty() ? how + "." : fmt("{}. Its last lines:\n{}", how, last_lines);
}

Task<ErrandResult> run_errand(Supervisor& supervisor, Preload preload, wire::Job job, Notify notify) {
  const Fd output = nameless_file(supervisor.home.directory());
  job.log = fmt("/proc/{}/fd/{}", ::getpid(), output.get());
  job.grace = Seconds(0);
  // Neither job has any business on a GPU.
  job.environment["CUDA_VISIBLE_DEVICES"] = "";

  ErrandResult result;
  std::optional<wire::Ended> ended;
  Exit exit;
  bool timed_out = false;
  Alarm timeout(supervisor.loop);
  std::shared_ptr<Worker> worker;
  const auto on_message = [&](wire::FromWorker&& message) {
    if (const auto* described = std::get_if<wire::Described>(&message)) result.description = described->description;
    if (const auto* checked = std::get_if<wire::Checked>(&message)) {
      result.data_shapes = checked->data_shapes;
      result.program = checked->program;
    }
    if (const auto* last = std::get_if<wire::Ended>(&message)) ended = *last;
    if (const auto* happened = std::get_if<wire::Happened>(&message)) {
      // Fetching and decoding take as long as they take.
      if (happened->kind == "data") timeout.cancel();
      if (notify) notify((happened->kind == "warning" ? "warning: " : "") + happened->message);
    }
  };
  co_await supervisor.loop.until_done([&](const Loop::Done& done) {
    worker = supervisor.launcher->launch(preload, job, {nullptr, on_message, [&, done](const Exit& how) {
                                                          exit = how;
                                                          done(nullptr);
                                                        }});
    timeout.set(supervisor.config.load_timeout, [&] {
      timed_out = true;
      worker->kill();
    });
  });

  result.ended = ended.value_or(wire::Ended{.outcome = wire::Outcome::fail, .reason = "invalid"});
  if (ended) co_return result;
  const char* doing = job.kind == wire::JobKind::describe ? "loading" : "checking the experiment";
  result.ended.message =
      timed_out ? fmt("the plugin was still {} after {}. If it is only slow, raise load_timeout in config.toml.", doing,
                      human(supervisor.config.load_timeout))
                : fmt("while {}, the plugin {}", doing, describe_death(exit, last_lines(job.log, 10)));
  co_return result;
}

}  // namespace engine
