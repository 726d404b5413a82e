#include "submission/frozen_files.hpp"

#include "os/files.hpp"
#include "os/project.hpp"
#include "runs/folders.hpp"
#include "submission/upstream.hpp"

namespace engine {
namespace {

// A sweep's values of `command` may be many, and a word may be a whole program.
constexpr size_t most_paths = 1000;
constexpr size_t longest_path = 4096;

void add_once(std::vector<std::string>& paths, const std::string& path) {
  if (paths.size() < most_paths && path.size() < longest_path && std::ranges::count(paths, path) == 0)
    paths.push_back(path);
}

const std::string& archive_of(const Submitter& submitter) {
  static const std::string none;
  return submitter.code ? submitter.code->archive : none;
}

void remove_spares(const std::string& archive) {
  std::error_code ignored;
  // Renamed first, so that no run takes a folder that is half deleted.
  const fs::path doomed = spare_copies_of(archive) + "-" + random_word();
  fs::rename(spare_copies_of(archive), doomed, ignored);
  fs::remove_all(doomed, ignored);
}

}  // namespace

bool runs_a_script(const RunSpec& spec, const Descriptions& descriptions) {
  return descriptions.at(text_of(value_at(spec.experiment, "model.plugin"))).name == "command";
}

void add_project_paths(const json::object& experiment, ProjectPaths& paths) {
  const fs::path directory = text_of(value_at(experiment, "model.cwd"));
  add_once(paths.directories, directory);
  if (const auto* config = value_at(experiment, "model.config_file").if_string())
    add_once(paths.words, config->c_str());
  if (const auto* words = value_at(experiment, "model.command").if_array()) {
    for (const json::value& word : *words) {
      if (!names_upstream(text_of(word))) add_once(paths.words, directory / text_of(word));
    }
  }
}

std::string new_data_pins(const Descriptions& descriptions, const Environment& environment) {
  if (std::ranges::none_of(descriptions, [](const auto& plugin) { return plugin.second.abilities.uses_data; }))
    return "";
  const auto cache = cache_directory_in(environment);
  return cache ? *cache / "decoded" / ("sweep-" + random_word()) : "";
}

void hide_from_git(const fs::path& runs_folder, unsigned umask) {
  const fs::path file = runs_folder / ".gitignore";
  if (fs::exists(file) || !git_root(runs_folder)) return;
  make_folder(runs_folder, umask);
  write_atomically(
      file, "# The engine's runs. Empty this file to have git see them.\n/.gitignore\n/.code/\n/.init/\n/[0-9]*-*/\n");
  fs::permissions(file, static_cast<fs::perms>(0666 & ~umask));
}

void add_frozen_files(const Submitter& submitter, std::set<fs::path>& paths) {
  if (const auto& code = submitter.code) {
    paths.insert({code->archive, code->client});
    paths.insert(code->former_archives.begin(), code->former_archives.end());
  }
  paths.insert(submitter.data_pins);
  paths.erase("");
}

Task<> SpareCopies::discard(Submitter submitter) {
  if (!archive_of(submitter).empty()) co_await loop_.offload([&] { remove_spares(archive_of(submitter)); });
}

void SpareCopies::discard_all() const { std::ranges::for_each(archives_, remove_spares); }

void SpareCopies::on_moved(Run& run) {
  const auto& code = run.spec.submitter.code;
  if (!code || code->archive.empty() || !code->is_compared) return;
  if (run.record.state == State::running && archives_.insert(code->archive).second) {
    loop_.spawn(loop_.offload([archive = code->archive] {
      std::error_code ignored;
      fs::create_directory(spare_copies_of(archive), ignored);
    }));
  }
  if (!soon_.is_set()) soon_.set(Seconds(0.1), [this] { discard_unwanted(); });
}

void SpareCopies::discard_unwanted() {
  std::set<std::string> unwanted = archives_;
  for (const auto& [id, run] : runs_.active()) unwanted.erase(archive_of(run->spec.submitter));
  for (const auto& [id, sweep] : sweeps_.loaded()) {
    if (!sweep->is_settled() && unwanted.erase(archive_of(sweep->spec.submitter)) > 0)
      soon_.set(Seconds(0.1), [this] { discard_unwanted(); });
  }
  for (const std::string& archive : unwanted) {
    archives_.erase(archive);
    loop_.spawn(loop_.offload([archive] { remove_spares(archive); }));
  }
}

}  // namespace engine
