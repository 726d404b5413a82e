#include "operations/refreezing.hpp"

#include "run/error.hpp"
#include "runs/spec.hpp"
#include "submission/upstream.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

FrozenCode code_of(const Submitter& submitter) { return submitter.code.value_or(FrozenCode{}); }
std::string key_of(const Submitter& submitter) { return dump_json(encode(code_of(submitter).paths)); }

}  // namespace

Task<> Refreezing::prepare(RunPtr run, Environment environment) {
  return prepare("run " + label(run->record.id), run->spec, std::move(environment));
}

Task<> Refreezing::prepare(SweepPtr sweep, Environment environment) {
  const SweepSpec& spec = sweep->spec;
  const std::string whose = "sweep " + label(sweep->record.id);
  if (sweep->record.state == State::running)
    throw std::runtime_error(fmt("{} is running, and its code cannot change. Pause or stop it first.", whose));
  const SweepConfig& config = *sweep->config;
  const search::Point first =
      search::suggest(search::Method::sobol, {config.space(), config.settings().seed, 0, {}, {}, {}});
  const Document point = config.experiment_at(sweep->record.last_point.empty() ? first : sweep->record.last_point);
  return prepare(whose, make_spec(point, spec.plugins, sweep->descriptions, spec.data_shapes, spec.submitter),
                 std::move(environment));
}

Task<> Refreezing::prepare(std::string whose, RunSpec spec, Environment environment) {
  if (code_of(spec.submitter).archive.empty()) {
    throw UsageError(
        fmt("{} has no frozen code to replace: only a script that does not run in place has. Leave out --refreeze.",
            whose));
  }
  const std::string key = key_of(spec.submitter);
  if (found_.contains(key)) co_return;
  Document document{whose, spec.experiment};
  wire::Checked found = co_await checker_.refreeze(std::move(document), std::move(spec), std::move(environment));
  found_[key] = std::move(found);
}

const wire::Checked& Refreezing::found_for(const Submitter& submitter) const { return found_.at(key_of(submitter)); }

std::string Refreezing::take_up(Submitter& submitter) const {
  const FrozenCode old = code_of(submitter);
  FrozenCode fresh = found_for(submitter).code.value_or(old);
  fresh.is_compared = old.is_compared;
  // The client goes with the build of the `command` plugin, which stays.
  if (fs::exists(old.client)) fresh.client = old.client;
  fresh.former_archives = old.former_archives;
  if (fresh.archive != old.archive) fresh.former_archives.push_back(old.archive);
  submitter.code = fresh;
  return fmt("It goes on with the code {}, in place of {}.", fresh.hash.substr(0, 12), old.hash.substr(0, 12));
}

json::value Refreezing::git_of(const Submitter& submitter) const {
  return code_of(submitter).base == repository_.root ? repository_.git : json::value();
}

std::string Refreezing::apply(Run& run) const {
  RunSpec& spec = run.spec;
  const std::string sentence = take_up(spec.submitter);
  spec.provenance["code"] = provenance_of(code_of(spec.submitter));
  spec.provenance["git"] = git_of(spec.submitter);
  // One that has trained on two versions of its code is the work of neither.
  const CheckedFile afresh{.spec = spec,
                           .plugins = spec.plugins,
                           .data_shapes = with_upstream(found_for(spec.submitter).data_shapes, spec.experiment)};
  run.record.fingerprint = run.record.step == 0 ? fingerprint_of(afresh) : "";
  spec.footprint_key = sha256(spec.footprint_key + code_of(spec.submitter).hash).substr(0, 32);
  return sentence;
}

std::string Refreezing::apply(Sweep& sweep) const {
  sweep.spec.data_shapes = with_upstream(found_for(sweep.spec.submitter).data_shapes, sweep.config->document().tree);
  Document document = sweep.config->document();
  document.git = git_of(sweep.spec.submitter);
  sweep.config = std::make_shared<SweepConfig>(std::move(document), sweep.config->number_kinds());
  const std::string old_hash = code_of(sweep.spec.submitter).hash;
  take_up(sweep.spec.submitter);
  if (old_hash != code_of(sweep.spec.submitter).hash) sweep.record.fingerprint.clear();
  return old_hash == code_of(sweep.spec.submitter).hash ? "" : old_hash.substr(0, 12);
}

}  // namespace engine
