#include "operations/foreign_runs.hpp"

#include <fcntl.h>

#include "experiment/experiment.hpp"
#include "run/folder.hpp"
#include "study/sweep_config.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

void move_paths(json::value& value, const std::string& from, const std::string& to) {
  if (auto* table = value.if_object()) {
    for (auto& item : *table) move_paths(item.value(), from, to);
  } else if (auto* list = value.if_array()) {
    for (json::value& item : *list) move_paths(item, from, to);
  } else if (const std::string text = text_of(value); !text.empty() && (text + "/").starts_with(from + "/")) {
    value = to + text.substr(from.size());
  }
}

template <class Spec>
void move_paths_of(Spec& spec, const fs::path& from, const fs::path& to) {
  json::value encoded = encode(spec);
  move_paths(encoded, from, to);
  spec = decoded<Spec>(encoded);
}

/// `engine rm` deletes what these name, so a record from elsewhere may name nothing but its own frozen code.
void confine(Submitter& submitter, const fs::path& runs_folder) {
  submitter.data_pins.clear();
  submitter.visible_devices.reset();
  submitter.environment.reset();
  if (!submitter.code) return;
  FrozenCode& code = *submitter.code;
  const auto move_in = [&](std::string& path) {
    const std::string name = fs::path(path).filename();
    path = name.empty() || name.starts_with('.') ? "" : (runs_folder / code_store / name).string();
  };
  move_in(code.archive);
  move_in(code.client);
  std::ranges::for_each(code.former_archives, move_in);
}

bool is_run_folder(const fs::path& folder) {
  return fs::exists(folder / folder::record) ||
         (fs::exists(folder / folder::experiment) && fs::exists(folder / folder::lock));
}

ForeignRun read_foreign(const fs::path& folder) {
  ForeignRun run{fs::canonical(folder), read_record_head(folder)};
  RecordHead& head = run.head;
  run.origin = fs::path(head.record.dir).parent_path();
  try {
    // Nothing that these cannot read may reach the database.
    resources_of(head.spec.experiment);
    if (head.sweep)
      SweepConfig(decoded<Document>(head.sweep->spec.document), head.sweep->spec.integer_keys).check_budget();
    if (head.record.token.empty() || !run.origin.is_absolute()) throw std::runtime_error("it names no run");
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt("its {} is damaged: {}", folder::record, error.what()));
  }
  relocate(head.record, head.spec, run.folder);
  confine(head.spec.submitter, run.folder.parent_path());
  if (!head.sweep) return run;
  relocate(head.sweep->spec, run.origin, run.folder.parent_path());
  confine(head.sweep->spec.submitter, run.folder.parent_path());
  return run;
}

std::vector<fs::path> run_folders_at(const fs::path& path) {
  if (!fs::is_directory(path))
    throw std::runtime_error(fs::exists(path) ? "it is not a folder." : "there is no such folder.");
  if (is_run_folder(path)) return {path};
  std::vector<fs::path> found;
  for (const auto& entry : fs::directory_iterator(fs::is_directory(path / "runs") ? path / "runs" : path)) {
    if (entry.is_directory() && is_run_folder(entry.path())) found.push_back(entry.path());
  }
  if (found.empty())
    throw std::runtime_error("it is not a run's folder, and holds none. Name one such as runs/12-mlp, or runs.");
  std::ranges::sort(found);
  return found;
}

}  // namespace

void relocate(RunRecord& record, RunSpec& spec, const fs::path& folder) {
  const fs::path old = std::exchange(record.dir, folder);
  if (record.workdir.starts_with(old.string() + "/")) record.workdir = folder / folder::work;
  move_paths_of(spec, old.parent_path(), folder.parent_path());
}

void relocate(SweepSpec& spec, const fs::path& from, const fs::path& to) { move_paths_of(spec, from, to); }

bool is_in_use(const fs::path& folder) {
  const Fd lock(::open((folder / folder::lock).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
  return lock && !try_lock(lock);
}

std::vector<ForeignRun> find_foreign_runs(const std::vector<fs::path>& folders, std::vector<std::string>& refusals) {
  std::map<std::string, ForeignRun> by_token;
  const auto attempt = [&](const fs::path& path, const std::function<void()>& read) {
    try {
      read();
    } catch (const std::runtime_error& error) {
      refusals.push_back(fmt("{}: {}", path.string(), error.what()));
    }
  };
  const auto take = [&](const fs::path& folder) {
    ForeignRun run = read_foreign(folder);
    ForeignRun& known = by_token[run.head.record.token];
    if (run.head.written_at >= known.head.written_at) known = std::move(run);
  };
  for (const fs::path& path : folders) {
    std::vector<fs::path> found;
    attempt(path, [&] { found = run_folders_at(path); });
    for (const fs::path& folder : found) attempt(folder, [&] { take(folder); });
  }
  std::vector<ForeignRun> runs;
  runs.reserve(by_token.size());
  for (auto& [token, run] : by_token) runs.push_back(std::move(run));
  std::ranges::sort(runs, {}, [](const ForeignRun& run) { return std::tie(run.head.record.id, run.folder); });
  return runs;
}

}  // namespace engine
