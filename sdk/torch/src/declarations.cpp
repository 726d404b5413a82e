#include <torch/version.h>

#include <engine_sdk/torch/plugin.hpp>

#include "update_rule.hpp"

// What the layer says of itself before any run starts. None of it may touch a device.
namespace engine_sdk::detail {

Params Trainer::sections(Params model_keys, const std::vector<std::string>& optimizers) {
  Params named;
  for (const auto& name : optimizers) named.push_back(UpdateRule::declare(name.c_str()));
  return {
      param::table("model", "", std::move(model_keys)),
      optimizers.front().empty() ? UpdateRule::declare("optimizer") : param::table("optimizers", "", std::move(named)),
      param::table("fit", "",
                   {param::boolean("shuffle", "Take the training rows in a new order in each pass")
                        .or_else("true")
                        .memory_neutral(),
                    param::choice("precision", "bf16 computes in bfloat16 where that is safe; weights stay in fp32",
                                  {"fp32", "bf16"})
                        .or_else("'fp32'")})};
}

void Trainer::check(Host host, const std::vector<std::string>& optimizers) {
  for (const auto& name : optimizers) UpdateRule::read(UpdateRule::settings_in(host.experiment(), name));
}

#ifdef ENGINE_TORCH_CUDA
uint64_t Trainer::flags() { return ENGINE_MODEL_USES_DATA | ENGINE_MODEL_USES_CUDA; }
const char* Trainer::runtime() { return "libtorch " TORCH_VERSION " with CUDA"; }
#else
uint64_t Trainer::flags() { return ENGINE_MODEL_USES_DATA; }
const char* Trainer::runtime() { return "libtorch " TORCH_VERSION; }
#endif

}  // namespace engine_sdk::detail
