#include "api/request.hpp"
#include "run/error.hpp"

namespace engine {
namespace {

struct PluginsParameters {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(PluginsParameters, (), (name))

Task<json::value> public_plugin(PluginCatalog& plugins, const std::string& reference, const control::Caller& caller) {
  const PluginBuild build = co_await plugins.take(reference, caller.environment, caller.directory);
  json::value plugin = encode(co_await plugins.describe(build, false, caller.environment));
  plugin.as_object()["file"] = build.origin;
  co_return plugin;
}

}  // namespace

Task<json::value> handle_plugins(Request& request) {
  auto parameters = request.as<PluginsParameters>();
  const control::Caller caller = request.caller();
  if (!parameters.name.empty()) co_return co_await public_plugin(request.backend.plugins, parameters.name, caller);
  std::map<std::string, fs::path> files;
  co_await request.backend.loop.offload(
      [&] { files = PluginCatalog::available(caller.environment, caller.directory); });
  json::array found;
  for (const auto& [name, file] : files) {
    try {
      found.push_back(co_await public_plugin(request.backend.plugins, name, caller));
      found.back().as_object()["name"] = name;
    } catch (const UsageError& error) {
      found.push_back({{"name", name}, {"file", file.string()}, {"error", error.what()}});
    }
  }
  co_return found;
}

}  // namespace engine
