#include "worker/freezing/script_folder.hpp"

#include <unistd.h>

#include "os/files.hpp"
#include "os/process.hpp"
#include "project/changed_inputs.hpp"
#include "project/file_kinds.hpp"
#include "project/listing.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"
#include "worker/fit/checkpointer.hpp"
#include "worker/freezing/work_folder.hpp"

namespace engine {
namespace {

constexpr size_t most_named = 8;

std::string some_of(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), most_named);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? fmt(" and {} more", more) : "");
}

/// All but its last part, which may be a link of the project's own.
std::string real_place(const fs::path& path) {
  const fs::path normal = (path.lexically_normal() / "").parent_path();
  return fs::weakly_canonical(normal.parent_path()) / normal.filename();
}

}  // namespace

ScriptFolder::ScriptFolder(const wire::Job& job, const FrozenCode& code, Host& host)
    : job_(job),
      code_(code),
      host_(host),
      mirror_(job.run_dir),
      directory_(fs::weakly_canonical(text_of(member(member(job.experiment, "model"), "cwd")))),
      began_at_(std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count()) {
  const Fd lock = lock_folder(job.run_dir, job.token);
  std::vector<std::string> shared;
  if (const auto* paths = member(member(job.experiment, "model"), "shared").if_array()) {
    for (const json::value& path : *paths) shared.push_back(real_place(fs::path(directory_) / text_of(path)));
  }
  std::ranges::sort(shared);
  project::clean_up(mirror_, code, directory_, job.umask);
  project::set_up(mirror_, code, directory_, shared);
  std::error_code is_there_already;
  fs::create_directory_symlink(folder::root + directory_, fs::path(job.run_dir) / folder::work, is_there_already);

  host.mirror_root = mirror_.root();
  host.path_in_run = [this](const std::string& path) { return path_in_run(path); };
  ::setenv("ENGINE_WORK_ROOT", mirror_.root().c_str(), 1);
  ::setenv("ENGINE_FROZEN", join(code.roots, ":").c_str(), 1);
  // Or `uv run` would install this run's copy of the project into the environment that all share.
  if (fs::exists(code.roots.front() + "/.venv")) ::setenv("UV_NO_SYNC", "1", 0);
}

std::string ScriptFolder::path_in_run(const std::string& path) const {
  std::error_code error;
  const std::string real = fs::weakly_canonical(path, error);
  const std::string copy = mirror_.of((fs::path(real) / "").parent_path());
  const auto holds_it = [&](const std::string& root) { return project::is_within(real, root); };
  const bool is_copy =
      (real == directory_ || std::ranges::any_of(code_.roots, holds_it)) && fs::canonical(copy, error) == copy;
  return is_copy ? copy : path;
}

std::string ScriptFolder::shown(const std::string& path) const { return fs::path(path).lexically_relative(directory_); }

void ScriptFolder::report_written(const std::map<std::string, int64_t>& written) const {
  std::map<std::string, size_t> tops;
  int64_t bytes = 0;
  for (const auto& [path, size] : written) {
    const std::string name = shown(path);
    const size_t slash = name.find('/', name.find_first_not_of("./"));
    ++tops[slash == std::string::npos ? name : name.substr(0, slash + 1)];
    bytes += size;
  }
  std::vector<std::string> names;
  names.reserve(tops.size());
  for (const auto& [name, count] : tops)
    names.push_back(name.ends_with('/') ? fmt("{} ({})", name, count_of(count, "file")) : name);
  if (!names.empty()) {
    host_.record_event("wrote", fmt("{}: {} in {}", some_of(names), human(Bytes(static_cast<uint64_t>(bytes))),
                                    (fs::path(job_.run_dir) / folder::work).string()));
  }
}

std::vector<std::string> ScriptFolder::links_used(const project::Leftovers& left, bool records_access) const {
  const MappedFile archive(code_.archive);
  const std::string experiment = dump_json(job_.experiment);
  const auto is_named = [&](const std::string& path) {
    const std::string_view name = project::name_of(path);
    return experiment.find(name) != std::string::npos || archive.bytes().find(name) != std::string_view::npos;
  };
  std::vector<std::string> links;
  for (const std::string& path : left.used_links) {
    // Listing a folder can touch its links, and the log of `engine run` itself may be among them.
    if (!project::is_log(project::name_of(path)) || is_named(path)) links.push_back(path);
  }
  for (const std::string& path : records_access ? std::vector<std::string>{} : left.other_links) {
    if (project::is_within(path, project::parent_of(code_.base)) && is_named(path)) links.push_back(path);
  }
  return links;
}

void ScriptFolder::close(wire::Ended& ended) {
  kill_children([](pid_t) { return false; });
  const bool records_access = project::records_access(mirror_);
  const project::Leftovers left = project::clean_up(mirror_, code_, directory_, job_.umask);

  report_written(left.written);
  auto changed = project::changed_inputs(links_used(left, records_access), mirror_,
                                         code_.is_compared ? code_.linked_at : began_at_);
  if (changed.empty()) return;
  std::ranges::transform(changed, changed.begin(), [this](const std::string& path) { return shown(path); });
  const std::string message = fmt(
      "{} changed in the project itself, and this run used it through a link{}. If the script writes it, move it out "
      "of the project, so that each run makes its own. If it is meant to change, name it in model.shared, and submit "
      "again.",
      some_of(changed), code_.is_compared ? ", so its result cannot be compared with the others'" : "");
  if (code_.is_compared && ended.outcome == wire::Outcome::finish) {
    ended.outcome = wire::Outcome::fail;
    ended.reason = "input_changed";
    ended.message = message;
  } else {
    host_.record_event("warning", message);
  }
}

}  // namespace engine
