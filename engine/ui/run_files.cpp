#include "ui/run_files.hpp"

#include <fcntl.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <deque>
#include <map>

#include "client/describe.hpp"
#include "client/log_tail.hpp"
#include "os/files.hpp"
#include "project/listing.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::ui {
namespace {

using client::text_at;

constexpr size_t most_files = 2000;
constexpr size_t largest_image = size_t{16} << 20U;
constexpr size_t longest_text = size_t{256} << 10U;

/// In an <img>, none of these can run a script or fetch anything.
std::string image_type(const fs::path& file) {
  static const std::map<std::string, std::string> types{{".png", "png"}, {".jpg", "jpeg"},  {".jpeg", "jpeg"},
                                                        {".gif", "gif"}, {".webp", "webp"}, {".svg", "svg+xml"}};
  const auto found = types.find(lowercase(file.extension().string()));
  return found == types.end() ? "" : "image/" + found->second;
}

std::string base64(std::string bytes) {
  namespace iterators = boost::archive::iterators;
  using Encoder = iterators::base64_from_binary<iterators::transform_width<std::string::const_iterator, 6, 8>>;
  const size_t padding = (3 - (bytes.size() % 3)) % 3;
  bytes.append(padding, '\0');
  std::string text(Encoder(bytes.cbegin()), Encoder(bytes.cend()));
  return text.replace(text.size() - padding, padding, padding, '=');
}

}  // namespace

json::object log_of(const json::value& run, const std::string& known_stamp) {
  const fs::path file = text_at(run, "dir").empty() ? fs::path() : fs::path(text_at(run, "dir")) / folder::log;
  const std::string stamp = file_stamp(file);
  if (stamp == known_stamp) return {{"stamp", stamp}};
  const client::LogTail end = client::read_log_tail(file);
  return {{"stamp", stamp}, {"text", join(end.lines, "\n")}, {"whole", end.is_whole}};
}

json::object files_of(const json::value& run) {
  const std::string top = project::child_of(text_at(run, "dir"), "");
  json::array files;
  // The shallowest first, in case there are too many.
  std::deque<std::string> folders(text_at(run, "dir").empty() ? 0 : 1, top);
  for (; !folders.empty() && files.size() < most_files; folders.pop_front()) {
    const std::string within = folders.front();
    project::list_folder(within, [&](std::string_view name, project::EntryType type) {
      const std::string path = project::child_of(within, name);
      if (name.starts_with('.') || name == "__pycache__") return true;
      if (type == project::EntryType::folder || path == top + folder::work) folders.push_back(path);
      if (const auto status = type == project::EntryType::file ? project::status_of(path) : std::nullopt) {
        files.push_back({{"path", path.substr(top.size())},
                         {"size", status->st_size},
                         {"stamp", file_stamp(path)},
                         {"is_image", !image_type(path).empty()}});
      }
      return files.size() < most_files;
    });
  }
  const bool is_whole = files.size() < most_files;
  return {{"files", std::move(files)}, {"whole", is_whole}};
}

json::object file_of(const json::value& run, const std::string& path) {
  std::error_code absent;
  const fs::path top = fs::canonical(text_at(run, "dir"), absent);
  const fs::path file = fs::canonical(top / path, absent);
  // While a script runs, its folder has links to all of its project, secrets included.
  if (top.empty() || absent || !project::is_within(file, top) || !fs::is_regular_file(file))
    throw std::runtime_error(fmt("the run's folder has no file {}.", path));
  const std::string type = image_type(file);
  const size_t most = type.empty() ? longest_text : largest_image;
  const Fd opened = open_file(file, O_RDONLY | O_NOFOLLOW);
  std::string bytes;
  while (bytes.size() <= most && read_some(opened.get(), bytes)) {
  }
  const bool is_whole = bytes.size() <= most;
  if (!type.empty())
    return is_whole ? json::object{{"image", fmt("data:{};base64,{}", type, base64(bytes))}} : json::object();
  if (bytes.find('\0') != std::string::npos) return {};
  return {{"text", valid_utf8(bytes.substr(0, most))}, {"whole", is_whole}};
}

}  // namespace engine::ui
