#include "submission/rerun.hpp"

#include "run/error.hpp"
#include "run/folder.hpp"
#include "submission/environment_store.hpp"
#include "submission/upstream.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

void require_frozen_code(const Target& original, const Precedent& precedent) {
  const auto& code = precedent.submitter.code;
  if (!code && value_at(precedent.document.tree, "model.plugin") != "command") return;
  const std::string file =
      original.run ? (fs::path(original.run->record.dir) / folder::experiment).string() : precedent.document.file;
  const std::string remedy = fmt("`engine run {}` runs it on the code as it now is.", shell_quoted(file));
  if (!code || works_in_place(*code, precedent.document.tree))
    throw UsageError(fmt("{} ran in place, so its code was not kept. {}", original.id(), remedy));
  if (!fs::exists(code->archive))
    throw std::runtime_error(fmt("the frozen code of {}, {}, is missing. {}", original.id(), code->archive, remedy));
}

void require_upstream(const Target& original, const Precedent& precedent) {
  const auto* inputs = member(precedent.data_shapes, "files").if_object();
  const std::string settings = dump_json(precedent.document.tree);
  for (const auto& [name, stamp] : inputs != nullptr ? *inputs : json::object()) {
    if (!name.starts_with(upstream_prefix)) continue;
    const std::string path = name.substr(upstream_prefix.size());
    if (fs::exists(path) || settings.find(path) == std::string::npos) continue;
    throw std::runtime_error(
        fmt("{} was given {}, whose run has since been cleaned or removed. Run that again, and give --set its new file "
            "as run:ID:work/PATH.",
            original.id(), path));
  }
}

void require_training(const Run& run) {
  const std::string id = label(run.record.id);
  if (run.spec.experiment.empty()) throw std::runtime_error(fmt("run {} was never valid: {}", id, run.record.message));
  if (run.record.kind != "fit")
    throw UsageError(fmt("run {} did not train. `engine {}` makes another.", id, run.record.kind));
}

}  // namespace

Task<CheckedFile> check_rerun(Checker& checker, Target original, std::vector<std::string> assignments,
                              control::Caller& caller, Notify notify) {
  if (original.run) require_training(*original.run);
  Precedent precedent = precedent_of(original);
  require_frozen_code(original, precedent);
  precedent.document.tree.stable_erase("note");
  std::set<std::string> changed;
  for (const std::string& assignment : assignments)
    changed.insert(precedent.document.assign(assignment, "--set", caller.directory));

  require_upstream(original, precedent);
  Submitter& submitter = precedent.submitter;
  RestoredEnvironment restored = EnvironmentStore::restore(submitter.environment, caller.environment, {});
  caller.environment = std::move(restored.variables);
  if (!restored.missing.empty()) {
    notify(
        fmt("warning: {} had variables whose values are no longer kept, and that this shell has not got: {}. If it "
            "reads one, export it and rerun.",
            original.id(), join(restored.missing, ", ")));
  }
  if (!fs::is_directory(submitter.directory)) submitter.directory = caller.directory;
  const bool has_other_data =
      std::ranges::any_of(changed, [](const std::string& key) { return key.starts_with("data."); });
  if (has_other_data || !fs::exists(submitter.data_pins)) submitter.data_pins.clear();
  const json::value inputs = member(precedent.data_shapes, "files");

  CheckedFile file = co_await checker.check_kept(std::move(precedent), caller, notify);
  if (const auto* hashes = member(file.data_shapes, "files").if_object()) {
    for (const auto& [path, hash] : *hashes) {
      if (!has_other_data && !member(inputs, path).is_null() && member(inputs, path) != hash)
        notify(fmt("warning: {} has changed since {} was submitted, so the result may differ.", std::string_view(path),
                   original.id()));
    }
  }
  file.spec.provenance["rerun_of"] = original.id();
  if (!original.run) co_return file;
  // Its experiment has the number of epochs that it came to have.
  std::ranges::copy_if(original.run->record.changes, std::back_inserter(file.changes), [&](const Change& change) {
    return change.key != "fit.epochs" && !changed.contains(change.key);
  });
  for (const Change& change : file.changes) {
    if (std::ranges::count(file.spec.live_keys, change.key) == 0) file.spec.live_keys.push_back(change.key);
  }
  co_return file;
}

}  // namespace engine
