#include "submission/plugin_catalog.hpp"

#include "experiment/toml_reader.hpp"
#include "os/elf.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

constexpr std::array libtorch_models{"sequential", "siamese", "adversarial_autoencoder", "bilm", "efficientdet"};

std::vector<fs::path> search_path(const Environment& environment, const fs::path& directory) {
  std::vector<fs::path> folders;
  for (const auto& folder : split(variable(environment, "ENGINE_PLUGIN_PATH"), ':')) {
    if (!folder.empty()) folders.push_back(directory / folder);
  }
  folders.push_back(program_directory().parent_path() / "lib" / "engine" / "plugins");
  return folders;
}

fs::path locate(const std::string& reference, const Environment& environment, const fs::path& directory) {
  std::error_code ignored;
  if (reference.starts_with('/')) {
    if (!fs::is_regular_file(reference, ignored))
      throw UsageError(fs::exists(reference, ignored) ? reference + " is not a file." : no_such_path(reference));
    return reference;
  }
  for (const auto& folder : search_path(environment, directory)) {
    if (fs::path file = folder / (reference + ".so"); fs::is_regular_file(file, ignored)) return file;
  }
  if (const auto all = PluginCatalog::available(environment, directory);
      !all.contains("sequential") && std::ranges::count(libtorch_models, reference) > 0) {
    throw UsageError(
        fmt("'{}' needs libtorch, and the engine in {} has none. {} Then `engine shutdown`, so that the new one takes "
            "over.",
            reference, program_directory().string(), how_to_get_libtorch));
  }
  std::vector<std::string> names;
  for (const auto& [name, file] : PluginCatalog::available(environment, directory)) names.push_back(name);
  throw UsageError(
      fmt("there is no plugin '{}'.{} For your own, give the path of its .so file or set ENGINE_PLUGIN_PATH.",
          reference, suggest(reference, names)));
}

/// The copy is somewhere else, so what $ORIGIN found has to be found another way.
std::string folders_beside(const fs::path& file, const std::string& search_path) {
  std::vector<std::string> folders;
  for (const auto& folder : split(search_path, ':')) {
    for (const std::string_view marker : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(marker))
        folders.push_back(fs::weakly_canonical(file.parent_path().string() + folder.substr(marker.size())));
    }
  }
  return join(folders, ":");
}

}  // namespace

std::map<std::string, fs::path> PluginCatalog::available(const Environment& environment, const fs::path& directory) {
  std::map<std::string, fs::path> plugins;
  std::error_code ignored;
  for (const auto& folder : search_path(environment, directory)) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      if (entry.path().extension() == ".so") plugins.emplace(entry.path().stem(), entry.path());
    }
  }
  return plugins;
}

Task<PluginBuild> PluginCatalog::take(std::string reference, Environment environment, fs::path directory) {
  PluginBuild build;
  co_await loop_.offload([&] {
    const fs::path file = fs::canonical(locate(reference, environment, directory));
    const std::scoped_lock lock(copying_);
    Seen& seen = seen_[file];
    if (const std::string stamp = file_stamp(file); stamp != seen.stamp || !fs::exists(copies_.file_of(seen.build))) {
      const std::string image = read_file(file);
      const auto libraries = library_search_path(image);
      if (!libraries)
        throw UsageError(fmt("{} is not a plugin: it is not a whole 64-bit shared library.", file.string()));
      const PluginBuild fresh{sha256(image), file, folders_beside(file, *libraries)};
      make_directories(copies_.folder);
      if (!fs::exists(copies_.file_of(fresh))) write_atomically(copies_.file_of(fresh), image);
      seen = {stamp, fresh};
    }
    build = seen.build;
  });
  co_return build;
}

Task<PluginDescription> PluginCatalog::describe(PluginBuild build, bool as_model, Environment environment) {
  if (!descriptions_.contains(build.hash)) {
    try {
      wire::Job job{.kind = wire::JobKind::describe,
                    .environment = std::move(environment),
                    .plugin_files = {{"", copies_.file_of(build)}}};
      Preload preload = copies_.preload_of(build);
      if (!as_model) preload.plugin_file.clear();
      const PreflightResult result = co_await preflight_.run(preload, std::move(job), nullptr);
      if (!result.description) throw UsageError(fmt("{}: {}", build.origin, result.ended.message));
      descriptions_[build.hash] = *result.description;
    } catch (const std::exception&) {
      if (fs::exists(copies_.file_of(build))) throw;
      throw std::runtime_error(
          fmt("this ENGINE_HOME has no copy of the plugin {} that it was run with. Put that plugin in place, and "
              "submit its experiment.toml.",
              build.origin));
    }
  }
  co_return descriptions_.at(build.hash);
}

Task<Descriptions> PluginCatalog::describe_all(std::map<std::string, PluginBuild> builds, std::string model,
                                               Environment environment) {
  Descriptions descriptions;
  for (const auto& [reference, build] : builds)
    descriptions[reference] = co_await describe(build, reference == model, environment);
  co_return descriptions;
}

void PluginCatalog::forget_unused(Store& store) const {
  if (!untidy_) return;
  store.read(
      [folder = copies_.folder](Database& database) {
        for (const auto& entry : fs::directory_iterator(folder)) {
          if (!database.mentions(entry.path().stem())) fs::remove(entry.path());
        }
      },
      [](const std::exception_ptr&) {});
}

}  // namespace engine
