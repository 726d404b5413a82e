#include <dlfcn.h>
#include <torch/version.h>

#include <engine_sdk/torch/plugin.hpp>

#include "optimizer/update_rule.hpp"

// What the layer says of itself before any run starts. None of it may touch a device.
namespace engine_sdk::detail {
namespace {

/// A shared MKL loads its library for this processor at its first call, which takes as long as a short trial. A call
/// before the fork does that once for every run. With one number to scale, it starts no thread.
void have_mkl_load() {
  void* scale = ::dlsym(RTLD_DEFAULT, "cblas_sscal");
  if (scale == nullptr || ::dlsym(RTLD_DEFAULT, "mkl_serv_load_fun") == nullptr) return;
  float number = 1;
  reinterpret_cast<void (*)(int, float, float*, int)>(scale)(1, 2, &number, 1);
}

Param augment_key() {
  const Param axes = param::choice("", "", {"horizontal", "vertical", "horizontal_and_vertical"});
  return param::table(
      "augment", "Random changes to each training image",
      {param::one_of("flip", "Mirror half of them; true is horizontal", {param::boolean("", ""), axes}),
       param::number("shift", "Move by up to this many pixels or, below 1, this share of a side").within("[0, 100000]"),
       param::number("crop", "Keep at least this share of each side, and resize back").within("(0, 1]")});
}

}  // namespace

void Trainer::check_data(Host host, bool several_inputs, bool uses_target) {
  const Value data = host.experiment()["data"];
  const auto names = host.input_names();
  const engine_array* target = host.data("train", "target");
  if (uses_target && target == nullptr && host.purpose() != ENGINE_PURPOSE_PREDICT) {
    data["target"].reject(
        "the data has no targets. Name their column or array here or, for images, give each class a folder.");
  }
  std::string listed;
  bool has_images = false;
  for (const auto& name : names) {
    listed += (listed.empty() ? "" : ", ") + name;
    has_images = has_images || host.data("train", name.c_str())->rank == 4;
  }
  if (names.size() > 1 && !several_inputs)
    data.reject("the model takes one input, and the data has several: " + listed + ". Name the others in data.drop.");
  if (data["augment"].size() == 0) return;
  if (!has_images) data["augment"].reject("only images can be augmented, and the data has none.");
  if (uses_target && target != nullptr && target->rank == 4)
    data["augment"].reject("the targets are images too, and would no longer match their inputs.");
}

Params Trainer::sections(Keys keys, const std::vector<std::string>& optimizers) {
  have_mkl_load();
  Params named;
  for (const auto& name : optimizers) named.push_back(UpdateRule::declare(name.c_str()));
  keys.fit.insert(
      keys.fit.begin(),
      {param::boolean("shuffle", "Take the training rows in a new order in each pass").or_else("true").memory_neutral(),
       param::one_of("micro_batch_size", "The most rows on a device at once; the gradients add up to the batch's",
                     {param::integer("", "").within("[1, 1000000000]"), param::choice("", "", {"auto"})}),
       param::boolean("recompute", "Compute activations again in the backward pass, in place of keeping them")
           .or_else("false"),
       param::choice("precision",
                     "tf32 multiplies matrices on a GPU's tensor cores; bf16 computes in bfloat16 where that is safe. "
                     "Weights stay in fp32",
                     {"fp32", "tf32", "bf16"})
           .or_else("'fp32'"),
       param::boolean("deterministic",
                      "false lets cuDNN time its algorithms and take the fastest; a resume on a GPU is then not "
                      "bit-exact. By default true")});
  return {
      param::table("model", "", std::move(keys.model)),
      optimizers.front().empty() ? UpdateRule::declare("optimizer") : param::table("optimizers", "", std::move(named)),
      param::table(
          "data", "",
          keys.own_data.value_or(Params{
              augment_key(), param::boolean("scale_target",
                                            "Learn a regression's target standardised; by default, where the model can")
                                 .memory_neutral()})),
      param::table(
          "init", "",
          {param::array("freeze", "Weights that training leaves alone, such as conv*", param::string("", ""))}),
      param::table("fit", "", std::move(keys.fit))};
}

void Trainer::refuse_live_keys(const Params& keys) {
  for (const Param& key : keys) {
    if ((key.flags & ENGINE_PARAM_LIVE) != 0) {
      throw Error(
          "the model declares '" + key.name + "' live(), and would not hear of a change. Override set_hyperparameter.",
          ENGINE_INVALID, "model");
    }
    refuse_live_keys(key.children);
  }
}

void Trainer::check_optimizers(Host host, const std::vector<std::string>& optimizers) {
  for (const auto& name : optimizers) UpdateRule::read(UpdateRule::settings_in(host.experiment(), name));
}

#ifdef ENGINE_TORCH_CUDA
uint64_t Trainer::flags() { return ENGINE_MODEL_REPLICATES | ENGINE_MODEL_USES_CUDA; }
const char* Trainer::runtime() { return "libtorch " TORCH_VERSION " with CUDA"; }
#else
uint64_t Trainer::flags() { return ENGINE_MODEL_REPLICATES; }
const char* Trainer::runtime() { return "libtorch " TORCH_VERSION; }
#endif

}  // namespace engine_sdk::detail
