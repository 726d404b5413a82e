#include "worker/abi/program.hpp"

#include "plugin/library.hpp"
#include "text/format.hpp"
#include "worker/abi/model.hpp"
#include "worker/abi/values.hpp"

namespace engine {
namespace {

Host& owner(const engine_host* host) { return *static_cast<Host*>(host->context); }

template <class Body>
engine_status while_running(const engine_host* host, const Body& body) {
  ProgramServices* services = owner(host).program_services;
  if (services == nullptr) return ENGINE_UNSUPPORTED;
  return owner(host).serve([&] {
    body(*services);
    return ENGINE_OK;
  });
}

Attachment attachment_of(const std::string& what, uint32_t abilities) {
  return {.what = valid_utf8(what.substr(0, longest_message)),
          .resumes = (abilities & ENGINE_PROGRAM_RESUMES) != 0,
          .resumes_exactly = (abilities & ENGINE_PROGRAM_RESUMES_EXACTLY) != 0,
          .keeps_weights = (abilities & ENGINE_PROGRAM_KEEPS_WEIGHTS) != 0,
          .takes_rate = (abilities & ENGINE_PROGRAM_TAKES_RATE) != 0,
          .finishes_early = (abilities & ENGINE_PROGRAM_FINISHES_EARLY) != 0};
}

void warm_up(const engine_host* host, const char* const* words, const char* const* environment, const char* directory) {
  WarmStart& warm = owner(host).warm_start;
  if (words == nullptr) {
    warm.offer = {};
    return;
  }
  SpawnOptions interpreter{.environment = environment_of(environment), .directory = directory};
  for (; *words != nullptr; ++words) interpreter.arguments.emplace_back(*words);
  warm.accept_offer(interpreter);
}

constexpr engine_program_services services{
    .struct_size = sizeof(engine_program_services),
    .command = [](const engine_host* host,
                  const char* const* words) { owner(host).program().command = texts_of(words); },
    .watched = [](const engine_host* host,
                  const char* const* names) { owner(host).program().watched = texts_of(names); },
    .receives = [](const engine_host* host,
                   const char* const* keys) { owner(host).program().receives = texts_of(keys); },
    .resumes_itself = [](const engine_host* host) { owner(host).program().resumes_itself = true; },
    .needs_time = [](const engine_host* host, double seconds) { owner(host).channel().ask_for_time(Seconds(seconds)); },
    .was_killed = [](const engine_host* host) { owner(host).program().was_killed = true; },
    .path_in_run = [](const engine_host* host,
                      const char* path) { return (owner(host).last_answer = owner(host).path_in_run(path)).c_str(); },
    .python_client = [](const engine_host* host) { return owner(host).python_client.c_str(); },
    .attached =
        [](const engine_host* host, const char* what, uint32_t abilities) {
          return while_running(host, [&](ProgramServices& run) { run.attached(attachment_of(what, abilities)); });
        },
    .settings =
        [](const engine_host* host, const char* text) {
          return while_running(host, [&](ProgramServices& run) { run.settings(parse_json(text).as_object()); });
        },
    .did_not_arrive =
        [](const engine_host* host, const char* key, const char* message) {
          return while_running(host, [&](ProgramServices& run) { run.did_not_arrive(key, message); });
        },
    .observe = [](const engine_host* host, const char* key,
                  double value) { return while_running(host, [&](ProgramServices& run) { run.observe(key, value); }); },
    .log =
        [](const engine_host* host, int64_t step, const char* const* names, const double* values) {
          return while_running(host, [&](ProgramServices& run) {
            json::object metrics;
            for (size_t index = 0; names[index] != nullptr; ++index) put_metric(metrics, names[index], values[index]);
            run.log(step, std::move(metrics));
          });
        },
    .summarize =
        [](const engine_host* host, const char* name, double value, int32_t overrides) {
          return while_running(host, [&](ProgramServices& run) { run.summarize(name, value, overrides != 0); });
        },
    .plan_fit =
        [](const engine_host* host, int64_t epochs, int64_t steps_per_epoch) {
          return while_running(host, [&](ProgramServices& run) { run.plan_fit(epochs, steps_per_epoch); });
        },
    .fit_is_over = [](const engine_host* host) -> int32_t {
      const ProgramServices* run = owner(host).program_services;
      return run != nullptr && run->fit_is_over() ? 1 : 0;
    },
    .leave_fits =
        [](const engine_host* host) { return while_running(host, [](ProgramServices& run) { run.leave_fits(); }); },
    .share_card =
        [](const engine_host* host, engine_program_card* card) {
          return while_running(host, [&](ProgramServices& run) { run.share_card(*card); });
        },
    .take_spare = [](const engine_host* host, int32_t* pid, const char** why_not) -> int32_t {
      WarmStart& warm = owner(host).warm_start;
      *pid = warm.spare_pid;
      *why_not = warm.why_not.c_str();
      return warm.spare.release();
    },
    .warm_up = warm_up,
    .started = [](const engine_host* host,
                  const char* how) { owner(host).channel().send(wire::Learnt{.started = valid_utf8(how)}); }};

}  // namespace

const engine_program_services* program_extension() { return &services; }

}  // namespace engine
