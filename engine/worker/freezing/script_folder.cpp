#include "worker/freezing/script_folder.hpp"

#include <unistd.h>

#include <ranges>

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

/// Data is kept in .pt, .h5 and above all .pkl files too.
bool looks_like_a_model(const std::string& path) {
  const std::string name = lowercase(project::name_of(path));
  const auto has_any = [&](std::initializer_list<const char*> parts) {
    return std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string::npos; });
  };
  if (!has_any({".pt", ".ckpt", ".pkl", ".safetensors", ".h5", ".keras", ".msgpack"})) return false;
  return has_any({"model", "ckpt", "checkpoint", "weights", "best", "last", ".keras"}) ||
         !has_any({".pkl", "data", "feat", "embed", "token", "label", "cache", "train", "val", "test"});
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
  if (const auto* paths = member(member(job.experiment, "model"), "shared").if_array()) {
    for (const json::value& path : *paths) shared_.push_back(real_place(fs::path(directory_) / text_of(path)));
  }
  std::ranges::sort(shared_);
  if (!fs::exists(project::hook_of(code))) {
    throw std::runtime_error(
        fmt("{} has been deleted. `engine resume {} --refreeze` takes the project's code as it now is.", code.client,
            label(job.run)));
  }
  project::clean_up(mirror_, code, directory_, job.umask);
  project::set_up(mirror_, code, directory_, shared_);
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
    // Listing a folder, or `git status`, touches every link in it.
    if (!project::is_log_or_document(project::name_of(path)) || is_named(path)) links.push_back(path);
  }
  for (const std::string& path : records_access ? std::vector<std::string>{} : left.other_links) {
    if (project::is_within(path, project::parent_of(code_.base)) && is_named(path)) links.push_back(path);
  }
  return links;
}

void ScriptFolder::hand_over_shared() const {
  // A file that is written beside its place and renamed has taken the place of its link.
  for (const std::string& path : shared_) {
    if (!fs::is_regular_file(fs::symlink_status(mirror_.of(path)))) continue;
    // Through a shared folder, this is the project's own.
    if (fs::canonical(mirror_.of(path)) != mirror_.of(path)) continue;
    link_atomically(mirror_.of(path), path);
    fs::remove(mirror_.of(path));
  }
}

std::string ScriptFolder::resumed_leftover(const std::vector<std::string>& read, const project::Leftovers& left) const {
  // As in "epoch=3.ckpt" and "epoch=4.ckpt", or "last.ckpt" and "last-v1.ckpt".
  const auto unnumbered = [](const std::string& path) {
    std::string name = replace_all(std::string(project::name_of(path)), "-v", "");
    std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    return project::child_of(project::parent_of(path), name);
  };
  std::set<std::string> written;
  for (const auto& [path, size] : left.written) written.insert(unnumbered(path));
  const auto found =
      std::ranges::find_if(read, [&](const std::string& path) { return written.contains(unnumbered(path)); });
  return found == read.end() ? "" : shown(*found);
}

void ScriptFolder::close(wire::Ended& ended) {
  kill_children([](pid_t) { return false; });
  hand_over_shared();
  const bool records_access = project::records_access(mirror_);
  auto checkpoints_read = mirror_.take_checkpoints_read();
  std::erase_if(checkpoints_read, [experiment = dump_json(job_.experiment)](const std::string& path) {
    return experiment.find(project::name_of(path)) != std::string::npos;
  });
  const auto escapes = mirror_.take_escapes();
  const project::Leftovers left = project::clean_up(mirror_, code_, directory_, job_.umask);
  report_written(left.written);
  if (const auto found = std::ranges::find_if(checkpoints_read, looks_like_a_model);
      found != checkpoints_read.end() && std::ranges::none_of(left.written | std::views::keys, looks_like_a_model))
    ended.leftover = shown(*found);

  const auto complain = [&](Reason reason, const std::string& message) {
    if (!code_.is_compared || ended.outcome != wire::Outcome::finish) {
      host_.record_event("warning", message);
      return;
    }
    ended.outcome = wire::Outcome::fail;
    ended.reason = AnyReason(reason).word();
    ended.message = message;
  };
  if (!escapes.empty()) {
    complain(Reason::not_isolated,
             fmt("Its launcher started Python in {}, the project itself, where code is not frozen and all runs write. "
                 "Remove that `cd`, or set model.in_place = true.",
                 escapes.front()));
  }
  if (const std::string leftover = resumed_leftover(checkpoints_read, left); !leftover.empty()) {
    complain(
        Reason::not_isolated,
        fmt("It loaded {0}, which an earlier run left in the project, as if that were its own checkpoint. Move that "
            "away, and submit again. If it is meant to start from it, name it in the experiment, as in "
            "env.START = \"{0}\".",
            leftover));
  }
  auto changed = project::changed_inputs(links_used(left, records_access), mirror_,
                                         code_.is_compared ? code_.linked_at : began_at_);
  if (changed.empty()) return;
  std::ranges::transform(changed, changed.begin(), [this](const std::string& path) { return shown(path); });
  complain(
      Reason::input_changed,
      fmt("{} changed in the project itself, and this run has used what it found there.{} If the script writes there, "
          "move the old output away, so that each run makes its own, or name it in model.shared.",
          some_of(changed), code_.is_compared ? " If that does not matter, `engine resume` goes on." : ""));
}

}  // namespace engine
