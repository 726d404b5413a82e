#include "submission/preflight.hpp"

#include <unistd.h>

#include "os/files.hpp"
#include "runs/outcome.hpp"
#include "text/format.hpp"

namespace engine {

Task<PreflightResult> Preflight::run(Preload preload, wire::Job job, Notify notify) {
  const Fd output = nameless_file(scratch_);
  job.log = fmt("/proc/{}/fd/{}", ::getpid(), output.get());
  job.grace = Seconds(0);
  // Neither job has any business on a GPU.
  job.environment["CUDA_VISIBLE_DEVICES"] = "";

  PreflightResult result;
  std::optional<wire::Ended> ended;
  Exit exit;
  bool timed_out = false;
  Alarm timeout(loop_);
  std::shared_ptr<Worker> worker;
  const auto on_message = [&](wire::FromWorker&& message) {
    if (const auto* described = std::get_if<wire::Described>(&message)) result.description = described->description;
    if (const auto* checked = std::get_if<wire::Checked>(&message)) result.checked = *checked;
    if (const auto* last = std::get_if<wire::Ended>(&message)) ended = *last;
    if (const auto* happened = std::get_if<wire::Happened>(&message)) {
      // Fetching and decoding take as long as they take.
      if (happened->kind == "data") timeout.cancel();
      if (notify) notify((happened->kind == "warning" ? "warning: " : "") + happened->message);
    }
  };
  co_await loop_.until_done([&](const Loop::Done& done) {
    worker = launcher_.launch(preload, job, {nullptr, on_message, [&, done](const Exit& how) {
                                               exit = how;
                                               done(nullptr);
                                             }});
    worker->open();
    timeout.set(config_.load_timeout, [&] {
      timed_out = true;
      worker->kill();
    });
  });

  result.ended = ended.value_or(wire::Ended{.outcome = wire::Outcome::fail, .reason = "invalid"});
  if (ended) co_return result;
  const char* doing = job.kind == wire::JobKind::describe ? "loading" : "checking the experiment";
  result.ended.message =
      timed_out ? fmt("the plugin was still {} after {}. If it is only slow, raise load_timeout in config.toml.", doing,
                      human(config_.load_timeout))
                : fmt("while {}, the plugin {}", doing, describe_death(exit, last_lines(job.log, 10)));
  co_return result;
}

}  // namespace engine
