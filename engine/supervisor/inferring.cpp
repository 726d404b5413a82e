#include "supervisor/inferring.hpp"

#include "run/error.hpp"
#include "run/folder.hpp"
#include "supervisor/intake.hpp"
#include "supervisor/requests.hpp"
#include "supervisor/run_weights.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/targets.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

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
  tree["name"] = fmt("{}-{}", text_of(member(tree, "name")), inference.kind());
  tree["callbacks"].emplace_array();
  for (const char* key : {"epochs", "monitor", "max_steps"}) erase_key(tree, "fit", key);
  erase_key(tree, "init", "freeze");
  erase_key(tree, "resources", "replicas");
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

Task<PluginDescription> describe_model(Supervisor& supervisor, const Document& document,
                                       std::map<std::string, PluginBuild>& builds, const control::Caller& caller) {
  const PluginUse use = plugin_uses(document).front();
  try {
    if (!builds.contains(use.reference)) {
      const PluginBuild build = co_await supervisor.plugins.take(use.reference, caller.environment, caller.directory);
      builds[use.reference] = build;
    }
    co_return co_await supervisor.plugins.describe(builds.at(use.reference), true, caller.environment);
  } catch (const UsageError& error) {
    throw UsageError(document.complaint(use.key_path, error.what()));
  }
}

Task<CheckedFile> check_subject(Request& request, Document document, Inference inference,
                                std::map<std::string, PluginBuild> builds) {
  Supervisor& supervisor = request.supervisor;
  const control::Caller caller = request.caller();
  std::error_code absent;
  if (!fs::equivalent(path_at(document, "data.test"), inference.data, absent)) inference.other_data = inference.data;
  for (const auto& assignment : request.strings("set")) {
    if (document.assign(assignment, "--set", caller.directory).starts_with("data."))
      inference.other_data = trim(inference.other_data + " " + assignment);
  }
  co_await find_initial_weights(supervisor, document, caller.directory);
  for (const char* key : {"data.source", "data.validation", "data.test"}) {
    if (std::error_code error; fs::equivalent(path_at(document, key), inference.out, error))
      throw UsageError(fmt("--out would overwrite {}, {}. Choose another file.", key, inference.out));
  }
  leave_out_training(document, inference);
  const PluginDescription model = co_await describe_model(supervisor, document, builds, caller);
  if (model.abilities.uses_data) leave_out_training_data(document, inference);
  if (inference.predicts()) use_predict_batch_size(document, model);
  co_return co_await check_inference(supervisor, std::move(document), std::move(inference), std::move(builds), caller,
                                     request.notifier());
}

Task<std::vector<CheckedFile>> check_subjects(Request& request, Inference inference) {
  std::vector<CheckedFile> checked;
  if (!request["experiments"].is_null()) {
    for (Document& document : decoded<std::vector<Document>>(request["experiments"])) {
      CheckedFile one = co_await check_subject(request, std::move(document), inference, {});
      checked.push_back(std::move(one));
    }
    co_return checked;
  }
  for (const auto& name : request.strings("targets")) {
    auto runs = co_await trained_runs(request.supervisor, name, places_of(request));
    if (inference.predicts()) runs.resize(1);
    for (const RunPtr& run : runs) {
      const RunRecord& record = run->record;
      const std::string id = label(record.id);
      if (!inference.predicts() && is_active(record.state)) {
        throw std::runtime_error(
            fmt("run {0} is {1}, so a score would be out of date at once. `engine wait {0}` or "
                "`engine pause {0}` first.",
                id, label(record.state)));
      }
      require_inference(run->spec.abilities, "run " + id);
      Document document{"run " + id, run->spec.experiment};
      document.tree["init"] = json::object{{"weights", weights_file(record, text_of(request["weights"])).string()}};
      inference.subject = record.id;
      inference.subject_step = record.step;
      CheckedFile one = co_await check_subject(request, std::move(document), inference, run->spec.plugins);
      checked.push_back(std::move(one));
    }
  }
  if (checked.empty()) throw UsageError("name a run, or give an experiment.");
  co_return checked;
}

Task<json::value> infer(Request& request, Inference inference) {
  const std::string which = text_of(request["weights"]);
  if (!which.empty() && which != "best" && which != "last")
    throw UsageError(fmt("--weights takes best or last, not '{}'.", which));
  std::vector<CheckedFile> checked = co_await check_subjects(request, std::move(inference));
  co_return co_await enqueue(request, checked);
}

}  // namespace

Task<json::value> evaluate(Request& request) { return infer(request, {text_of(request["data"])}); }

Task<json::value> predict(Request& request) {
  const Inference inference{text_of(request["data"]), text_of(request["out"]), text_of(request["output"])};
  const fs::path out = inference.out;
  const std::string extension = lowercase(out.extension().string());
  if (inference.data.empty()) throw UsageError("--data is needed: what to predict from.");
  if (!out.is_absolute() || (extension != ".npy" && extension != ".csv") || fs::is_directory(out))
    throw UsageError(fmt("--out takes a file whose name ends in .npy or .csv, not '{}'.", inference.out));
  if (std::error_code error; fs::equivalent(inference.data, out, error))
    throw UsageError(fmt("--out would overwrite the data, {}. Choose another file.", inference.out));
  return infer(request, inference);
}

Task<> pass_on_scores(Supervisor& supervisor, RunPtr evaluation) {
  const Inference inference = evaluation->spec.inference.value_or(Inference{});
  if (!inference.subject || inference.predicts()) co_return;
  const RunPtr subject = co_await supervisor.runs.load(*inference.subject);
  if (!subject || subject->removed || subject->record.step != inference.subject_step) co_return;
  // A score on other data never takes the place of one that the run has.
  RunRecord& record = subject->record;
  const auto has_already = [&](const auto& metric) { return record.metrics.contains(metric.key()); };
  const bool joins = inference.other_data.empty() || inference.other_data == record.tested_on ||
                     std::ranges::none_of(evaluation->record.metrics, has_already);
  if (joins) record.tested_on = inference.other_data;
  std::string scores;
  for (const auto& [name, value] : evaluation->record.metrics) {
    if (joins) record.metrics[name] = value;
    scores += fmt(" - {}: {:.6g}", std::string_view(name), number_of(value));
  }
  const fs::path weights = text_of(value_at(evaluation->spec.experiment, "init.weights"));
  supervisor.runs.note(
      *subject, "evaluated",
      fmt("{} on {}, in run {}{}", weights.filename().string(),
          inference.other_data.empty() ? "the test data" : inference.other_data, label(evaluation->record.id), scores));
  supervisor.runs.save(subject);
}

}  // namespace engine
