#include "data/known_sets.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <boost/dll/shared_library.hpp>
#include <memory>

#include "data/arrays/idx.hpp"
#include "data/gzip.hpp"
#include "os/files.hpp"
#include "os/process.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

struct KnownSet {
  std::string_view name;
  std::string_view address;
  /// Of the unzipped files, in the order of idx_names: mirrors zip them differently.
  std::array<std::string_view, 4> sha256;
};

constexpr std::array<KnownSet, 2> known_sets{{
    {"fashion-mnist",
     "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
     {"c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
      "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
      "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
      "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"}},
    {"mnist",
     "https://storage.googleapis.com/cvdf-datasets/mnist",
     {"ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
      "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
      "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
      "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"}},
}};

bool is_complete(const fs::path& folder) {
  return std::ranges::all_of(idx_names, [&](std::string_view name) { return find_idx(folder, name).has_value(); });
}

size_t collect(char* data, size_t size, size_t count, void* body) {
  constexpr size_t largest_download = size_t{64} << 20U;
  auto& text = *static_cast<std::string*>(body);
  text.append(data, size * count);
  return text.size() > largest_download ? 0 : size * count;
}

std::string download(const std::string& address) {
  // Loaded only now, so that the wheel need not carry it. Never unloaded, since it leaves handlers for the exit.
  static const auto& library =
      *new boost::dll::shared_library("libcurl.so.4", boost::dll::load_mode::search_system_folders);
  const auto set = &library.get<decltype(curl_easy_setopt)>("curl_easy_setopt");
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(
      library.get<decltype(curl_easy_init)>("curl_easy_init")(),
      &library.get<decltype(curl_easy_cleanup)>("curl_easy_cleanup"));
  std::string body;
  std::array<char, CURL_ERROR_SIZE> detail{};
  set(curl.get(), CURLOPT_URL, address.c_str());
  set(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  set(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  set(curl.get(), CURLOPT_FAILONERROR, 1L);
  set(curl.get(), CURLOPT_CONNECTTIMEOUT, 20L);
  set(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1000L);
  set(curl.get(), CURLOPT_LOW_SPEED_TIME, 60L);
  set(curl.get(), CURLOPT_ERRORBUFFER, detail.data());
  set(curl.get(), CURLOPT_WRITEFUNCTION, collect);
  set(curl.get(), CURLOPT_WRITEDATA, &body);
  if (const CURLcode code = library.get<decltype(curl_easy_perform)>("curl_easy_perform")(curl.get());
      code != CURLE_OK) {
    throw std::runtime_error(
        detail.front() != 0 ? detail.data() : library.get<decltype(curl_easy_strerror)>("curl_easy_strerror")(code));
  }
  return body;
}

void fetch(const std::string& address, std::string_view checksum, const fs::path& target) {
  AtomicFile file(target);
  file.write(download(address));
  std::string unzipped;
  Unzipper(fmt("/proc/self/fd/{}", file.fd())).read_rest([&](std::string_view chunk) { unzipped += chunk; });
  if (sha256(unzipped) != checksum) throw std::runtime_error("its checksum is not the published one");
  file.commit();
}

}  // namespace

fs::path locate_known_set(const std::string& name, const fs::path& cache, const Notify& notify) {
  fs::path cached = cache / "datasets" / name;
  if (is_complete(cached)) return cached;

  const Environment environment = current_environment();
  const std::string system_folders = variable(environment, "XDG_DATA_DIRS");
  for (const auto& folder : split(system_folders.empty() ? "/usr/local/share:/usr/share" : system_folders, ':')) {
    if (fs::path copy = fs::path(folder) / "datasets" / name; is_complete(copy)) return copy;
  }

  const auto* set = std::ranges::find(known_sets, name, &KnownSet::name);
  if (set == known_sets.end()) throw UsageError(fmt("there is no data set called '{}'.", name));
  const std::string mirror = variable(environment, "ENGINE_DATA_MIRROR");
  make_directories(cached);
  for (size_t index = 0; index < idx_names.size(); ++index) {
    if (find_idx(cached, idx_names.at(index))) continue;
    const std::string file = fmt("{}.gz", idx_names.at(index));
    const std::string address = mirror.empty() ? fmt("{}/{}", set->address, file) : fmt("{}/{}/{}", mirror, name, file);
    notify("Downloading " + address);
    try {
      fetch(address, set->sha256.at(index), cached / file);
    } catch (const std::exception& error) {
      throw std::runtime_error(
          fmt("{} could not be downloaded: {}. Put the four IDX files in {}, or set ENGINE_DATA_MIRROR.", address,
              error.what(), cached.string()));
    }
  }
  return cached;
}

}  // namespace engine
