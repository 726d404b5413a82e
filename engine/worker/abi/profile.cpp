#include "worker/abi/profile.hpp"

namespace engine {
namespace {

MemoryProfile& profile() {
  static MemoryProfile gathered;
  return gathered;
}

std::string text(const char* name) { return name != nullptr ? name : ""; }
void raise(Bytes& figure, uint64_t bytes) { figure = std::max(figure, Bytes(bytes)); }

void note_layer(const engine_host*, const char* name, uint64_t parameters, uint64_t activations, uint64_t peak) {
  auto& layers = profile().layers;
  auto layer = std::ranges::find(layers, text(name), &LayerMemory::name);
  if (layer == layers.end()) layer = layers.insert(layer, {text(name)});
  raise(layer->parameters, parameters);
  raise(layer->activations, activations);
  raise(layer->peak, peak);
}

}  // namespace

const engine_profile_extension* profile_extension() {
  static const engine_profile_extension table{
      sizeof(engine_profile_extension),
      [](const engine_host*, const char* name, uint64_t peak) { raise(profile().phases[text(name)], peak); },
      [](const engine_host*, const char* name, uint64_t bytes) { raise(profile().kinds[text(name)], bytes); },
      note_layer};
  return &table;
}

const MemoryProfile& gathered_profile() { return profile(); }

}  // namespace engine
