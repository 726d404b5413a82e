
#include "experiment/on_end.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "submission/checker.hpp"
#include "submission/run_weights.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

// `evaluate` and `predict`. Each makes a run whose experiment is the original's, with the weights in [init].
namespace engine {
namespace {

void erase_key(json::object& tree, const char* table, const char* key) {
  if (json::value* found = tree.if_contains(table); found != nullptr && found->is_object())
    found->get_object().erase(key);
}

fs::path path_at(const Document& document, const std::string& key) {
  return fs::path(document.origin_of(key).directory) / text_of(value_at(document.tree, key));
}

/// Why `data` cannot show how the training data was read; "" if it can, since only shapes are learnt from it.
std::string why_not_learn_from(const fs::path& data, const Document& document) {
  if (fs::is_directory(data)) {
    const bool has_folders =
        std::ranges::any_of(fs::directory_iterator(data), [](const auto& entry) { return entry.is_directory(); });
    return has_folders ? "a folder with all the classes that the weights were trained on, to give their order." : "";
  }
  const std::string extension = lowercase(data.extension().string());
  const bool is_table =
      fs::exists(data) && !extension.starts_with(".np") && !extension.starts_with(".j") && extension != ".png";
  if (!is_table || value_at(document.tree, "data.scale") == "none") return "";
  return R"(the table that the weights were trained on, from which scaling is learnt. If the numbers are to be taken )"
         R"(as they are, set data.scale = "none" instead.)";
}

/// The training data is needed only to learn how data is read, so weights that come with a recipe can do without it.
void do_without_source(Document& document, const Inference& inference) {
  const std::string source = text_of(value_at(document.tree, "data.source"));
  const bool has_test = value_at(document.tree, "data.test").is_string();
  const std::string other =
      inference.data.empty() && has_test ? path_at(document, "data.test").string() : inference.data;
  const bool has_recipe = fs::exists(path_at(document, "init.weights").parent_path() / folder::recipe);
  const bool is_gone = source.starts_with('/') && !fs::exists(source);
  if (other.empty() || (!source.empty() && (!is_gone || !has_recipe))) return;
  if (const std::string why = has_recipe ? "" : why_not_learn_from(other, document); !why.empty())
    throw UsageError(document.complaint("data.source", "this key is needed: " + why));
  document.assign("data.source", json::string(other), document.origin_of("data"));
}

void leave_out_training(Document& document, const Inference& inference) {
  json::object& tree = document.tree;
  if (tree.contains("sweep"))
    throw UsageError(
        document.complaint("sweep", "this file is a sweep. Name the sweep, as in s3, or one of its runs."));
  if (!value_at(tree, "init.weights").is_string()) {
    throw UsageError(document.complaint("init.weights",
                                        "this key is needed: the weights to use. Or name a run that has "
                                        "trained, in place of the file."));
  }
  if (const std::string name = text_of(member(tree, "name")); !name.ends_with(fmt("-{}", inference.kind())))
    tree["name"] = fmt("{}-{}", name, inference.kind());
  tree["callbacks"].emplace_array();
  for (const char* key : {"epochs", "monitor", "max_steps"}) erase_key(tree, "fit", key);
  erase_key(tree, "init", "freeze");
  erase_key(tree, "resources", "replicas");
  erase_key(tree, "resources", "gpus");
}

void leave_out_training_data(Document& document, const Inference& inference) {
  erase_key(document.tree, "data", "augment");
  erase_key(document.tree, "data", "validation");
  if (!inference.data.empty()) erase_key(document.tree, "data", "test");
  do_without_source(document, inference);
}

/// A model that declares fit.predict_batch_size predicts in batches of that, unless --set gives fit.batch_size.
void use_predict_batch_size(Document& document, const PluginDescription& model) {
  const auto fit = std::ranges::find(model.keys, "fit", &Key::name);
  if (fit == model.keys.end() || document.origin_of("fit.batch_size").place.starts_with("--set fit.batch_size")) return;
  const auto key = std::ranges::find(fit->children, "predict_batch_size", &Key::name);
  if (key == fit->children.end()) return;
  json::value size = value_at(document.tree, "fit.predict_batch_size");
  if (size.is_null() && !key->default_value.empty()) size = parse_assignment("size=" + key->default_value).second;
  if (size.is_int64() && size.get_int64() > 0)
    document.assign("fit.batch_size", size, document.origin_of("fit.predict_batch_size"));
}

/// The model's keys as `engine set` had made them by that step.
void take_up_changes(Document& document, const RunRecord& record, int64_t step) {
  for (const Change& change : record.changes) {
    if (change.key.starts_with("model.") && change.at && change.at->step < step)
      document.assign(change.key, change.value, document.origin_of(change.key));
  }
}

/// The training's own `on_end` and note are not about this run.
void start_from(Document& document, const std::string& weights) {
  document.tree["init"] = json::object{{"weights", weights}};
  for (const char* key : {"on_end", "note"}) document.tree.stable_erase(key);
}

void require_inference(const Abilities& abilities, const std::string& whose) {
  if (abilities.saves) return;
  throw UsageError(fmt("{}: to evaluate or predict, a model must save weights. This one does not.", whose));
}

void check_files(const InferenceOrder& order) {
  if (!order.weights.empty() && order.weights != "best" && order.weights != "last")
    throw UsageError(fmt("--weights takes best or last, not '{}'.", order.weights));
  if (std::error_code error; fs::equivalent(order.inference.data, order.inference.out, error))
    throw UsageError(fmt("--out would overwrite the data, {}. Choose another file.", order.inference.out));
}

}  // namespace

Task<CheckedFile> Checker::check_subject(Document document, InferenceOrder order,
                                         std::map<std::string, PluginBuild> builds, control::Caller caller,
                                         Notify notify) {
  Inference& inference = order.inference;
  std::error_code absent;
  if (!fs::equivalent(path_at(document, "data.test"), inference.data, absent)) inference.other_data = inference.data;
  for (const auto& assignment : order.assignments) {
    if (document.assign(assignment, "--set", caller.directory).starts_with("data."))
      inference.other_data = trim(inference.other_data + " " + assignment);
  }
  const Prerequisites prerequisites =
      co_await find_prerequisites(loop_, lookup_, document, caller.directory, order.names);
  anchor_on_end(document);
  for (const char* key : {"data.source", "data.validation", "data.test"}) {
    if (fs::equivalent(path_at(document, key), inference.out, absent))
      throw UsageError(fmt("--out would overwrite {}, {}. Choose another file.", key, inference.out));
  }
  leave_out_training(document, inference);

  caller.environment = co_await environment_for_checks(document, caller.environment);
  const std::string reference = plugin_uses(document).front().reference;
  CheckedFile checked{.file = document.file, .plugins = builds, .prerequisites = prerequisites};
  checked.descriptions = co_await plugins_.describe_all(builds, reference, caller.environment);
  co_await gather_plugins(document, caller, checked);
  const PluginDescription& model = checked.descriptions.at(reference);
  if (model.abilities.uses_data) leave_out_training_data(document, inference);
  if (inference.predicts()) use_predict_batch_size(document, model);
  require_inference(model.abilities, document.file);
  co_await check_keys(document, caller, checked);
  const auto make = [&] {
    checked.spec =
        make_spec(document, checked.plugins, checked.descriptions, checked.data_shapes, submitter_of(caller));
    checked.spec.inference = inference;
    checked.spec.live_keys.clear();
    checked.spec.footprint_key = sha256(checked.spec.footprint_key + inference.kind() + inference.output).substr(0, 32);
  };
  make();
  // Without its weights, a model may not know how to read the data.
  if (prerequisites.are_awaited) co_return checked;
  const wire::Checked found = co_await check_with_plugins(document, checked.spec, caller.environment, notify);
  checked.data_shapes = found.data_shapes;
  make();
  co_return checked;
}

Task<CheckedFile> Checker::check_trained(RunPtr run, InferenceOrder order, control::Caller caller, Notify notify) {
  const RunRecord& record = run->record;
  require_inference(run->spec.abilities, "run " + label(record.id));
  Document document{"run " + label(record.id), run->spec.experiment};
  const fs::path weights = weights_file(record, order.weights);
  start_from(document, weights);
  take_up_changes(document, record,
                  record.best && weights.filename() == folder::best ? record.best->step : record.step);
  order.inference.subject = record.id;
  order.inference.subject_step = record.step;
  co_return co_await check_subject(std::move(document), order, run->spec.plugins, caller, notify);
}

/// What it gives is checked again, and takes its true settings, when the subject has completed.
Task<std::vector<CheckedFile>> Checker::check_awaited(Target subject, InferenceOrder order, control::Caller caller,
                                                      Notify notify) {
  Precedent precedent = precedent_of(subject);
  size_t repeats = 1;
  if (const auto config = subject.sweep ? subject.sweep->config : nullptr) {
    precedent.document = config->experiment_at(search::sobol_point(config->space(), config->settings().seed, 0));
    precedent.document.tree.erase("sweep");
    if (!order.inference.predicts()) repeats = static_cast<size_t>(config->settings().repeats);
  }
  start_from(precedent.document, fmt("run:{}:best", subject.id()));
  std::vector<CheckedFile> checked;
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    order.inference.deferred = {order.weights, order.assignments, repeat};
    CheckedFile one = co_await check_subject(precedent.document, order, precedent.plugins, caller, notify);
    // It has ended meanwhile.
    if (!one.prerequisites.are_awaited) one.prerequisites = {{{subject.id(), subject.id()}}, true};
    std::ranges::stable_partition(one.prerequisites.all,
                                  [&](const Prerequisite& other) { return other.id == subject.id(); });
    checked.push_back(std::move(one));
  }
  co_return checked;
}

Task<std::vector<CheckedFile>> Checker::check_inference(InferenceOrder order, control::Caller caller, Notify notify) {
  check_files(order);
  std::vector<CheckedFile> checked;
  std::vector<Document> documents = std::move(order.experiments);
  for (Document& document : documents) {
    CheckedFile one = co_await check_subject(std::move(document), order, {}, caller, notify);
    checked.push_back(std::move(one));
  }
  for (const auto& name : order.runs) {
    const Target subject = co_await lookup_.find_one(name, order.places);
    if (is_active(subject.state()) || (subject.prerequisites().are_awaited && !has_ended(subject.state()))) {
      auto awaited = co_await check_awaited(subject, order, caller, notify);
      std::ranges::move(awaited, std::back_inserter(checked));
      continue;
    }
    auto runs = co_await lookup_.trained_runs(subject.id(), order.places);
    if (order.inference.predicts()) runs.resize(1);
    for (const RunPtr& run : runs) {
      CheckedFile one = co_await check_trained(run, order, caller, notify);
      checked.push_back(std::move(one));
    }
  }
  if (checked.empty()) throw UsageError("name a run, or give an experiment.");
  co_return checked;
}

}  // namespace engine
