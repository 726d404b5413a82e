#include "plugin/library.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>
#include <list>

#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::string text(const char* pointer) { return pointer != nullptr ? pointer : ""; }

std::vector<Key> keys_from(const engine_param* const* params, int depth) {
  if (depth > 32) throw UsageError("its parameters nest without end.");
  std::vector<Key> keys;
  for (; params != nullptr && *params != nullptr; ++params) {
    const engine_param param = copy_known_part(*params);
    if (param.type < ENGINE_TYPE_BOOL || param.type > ENGINE_TYPE_ANY) {
      throw UsageError(fmt("it declares '{}' with a type that this engine does not know.", text(param.name)));
    }
    Key& key = keys.emplace_back(text(param.name), static_cast<KeyType>(param.type), text(param.help),
                                 text(param.default_value), text(param.range));
    key.choices = texts_of(param.choices);
    key.children = keys_from(param.children, depth + 1);
    key.required = (param.flags & ENGINE_PARAM_REQUIRED) != 0;
    key.live = (param.flags & ENGINE_PARAM_LIVE) != 0;
    key.memory_neutral = (param.flags & ENGINE_PARAM_MEMORY_NEUTRAL) != 0;
    key.must_exist = (param.flags & ENGINE_PARAM_MUST_EXIST) != 0;
  }
  return keys;
}

const engine_plugin* entry_of(const std::string& file) {
  // Never destroyed: unloading a library that has started threads is not safe.
  static auto& loaded = *new std::list<boost::dll::shared_library>;
  std::error_code error;
  const auto& library =
      loaded.emplace_back(file, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local, error);
  if (error) {
    std::string why = text(::dlerror());
    if (why.starts_with(file + ": ")) why.erase(0, file.size() + 2);
    if ((why.starts_with("libtorch") || why.starts_with("libc10")) && why.find("No such file") != std::string::npos)
      throw UsageError(
          fmt("it needs libtorch, and {} is not where it was built. Put its folder on LD_LIBRARY_PATH, or build it "
              "against an engine that has libtorch. {}",
              split(why, ':').front(), how_to_get_libtorch));
    throw UsageError(fmt("it cannot be loaded: {}.", why.empty() ? error.message() : why));
  }
  if (!library.has("engine_plugin_entry"))
    throw UsageError("it is a shared library but not a plugin: it does not export engine_plugin_entry.");
  return library.get<decltype(engine_plugin_entry)>("engine_plugin_entry")();
}

}  // namespace

Library Library::load(const std::string& file) {
  const engine_plugin* descriptor = entry_of(file);
  if (descriptor == nullptr || !ENGINE_HAS(descriptor, engine_plugin, abi_version))
    throw UsageError("its engine_plugin_entry gives no descriptor, or one whose struct_size is not set.");
  Library library{.plugin = copy_known_part(descriptor)};
  const engine_plugin& plugin = library.plugin;
  if (plugin.abi_version != ENGINE_ABI_VERSION) {
    throw UsageError(
        fmt("it was built for version {} of the plugin ABI, and this engine has version {}. Rebuild it with this "
            "engine's SDK.",
            plugin.abi_version, ENGINE_ABI_VERSION));
  }
  if (plugin.name == nullptr || (plugin.model == nullptr) == (plugin.callback == nullptr)) {
    throw UsageError("its descriptor must have a name, and either a model or a callback.");
  }
  library.model = copy_known_part(plugin.model);
  library.callback = copy_known_part(plugin.callback);
  const engine_model& model = library.model;
  if (plugin.model != nullptr ? model.create == nullptr || model.step == nullptr : library.callback.create == nullptr) {
    throw UsageError("it lacks a hook that is required: create, and for a model step.");
  }
  if ((model.save == nullptr) != (model.load == nullptr))
    throw UsageError("it must have both save and load, or neither.");
  if (plugin.extension != nullptr) {
    const auto memory =
        copy_known_part(static_cast<const engine_memory_extension*>(plugin.extension(ENGINE_EXTENSION_MEMORY, 1)));
    if (memory.usage != nullptr && memory.set_limit != nullptr) library.memory = memory;
    const auto prediction =
        copy_known_part(static_cast<const engine_predict_extension*>(plugin.extension(ENGINE_EXTENSION_PREDICT, 1)));
    if (prediction.output_name != nullptr && prediction.predict != nullptr) library.prediction = prediction;
    library.own_data =
        copy_known_part(static_cast<const engine_own_data_extension*>(plugin.extension(ENGINE_EXTENSION_OWN_DATA, 1)));
    const auto declared = copy_known_part(
        static_cast<const engine_directions_extension*>(plugin.extension(ENGINE_EXTENSION_DIRECTIONS, 1)));
    for (const auto& metric : texts_of(declared.minimize)) library.directions[metric] = "min";
    for (const auto& metric : texts_of(declared.maximize)) library.directions[metric] = "max";
  }
  return library;
}

PluginDescription Library::describe() const {
  return {.name = text(plugin.name),
          .kind = plugin.model != nullptr ? PluginKind::model : PluginKind::callback,
          .summary = text(plugin.summary),
          .runtime = text(plugin.runtime),
          .abilities = {.uses_data = (model.flags & ENGINE_MODEL_USES_DATA) != 0,
                        .uses_cuda = (model.flags & ENGINE_MODEL_USES_CUDA) != 0,
                        .replicates = (model.flags & ENGINE_MODEL_REPLICATES) != 0,
                        .saves = model.save != nullptr && model.can_save == nullptr,
                        .counts_memory = memory.usage != nullptr},
          .keys = keys_from(plugin.params, 0),
          .directions = directions};
}

}  // namespace engine
