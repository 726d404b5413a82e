#include "project/file_kinds.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "project/listing.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::project {
namespace {

constexpr std::string_view source_extensions =
    " py pyx pxd pyi sh bash zsh slurm sbatch r jl lua pl rb js mjs ts m java scala go rs c cc cpp cxx h hpp cu cuh "
    "f90 ";
constexpr std::string_view settings_extensions = " yaml yml toml ini cfg conf gin jsonnet libsonnet prototxt args ";
constexpr std::string_view text_extensions = " json json5 txt xml jinja j2 tmpl sql ";

bool is_among(std::string_view words, std::string_view word) {
  for (size_t at = words.find(word); !word.empty() && at != std::string_view::npos; at = words.find(word, at + 1)) {
    if (at > 0 && words[at - 1] == ' ' && words.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

bool matches(std::string_view name, std::initializer_list<const char*> patterns) {
  const std::string text(name);
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return ::fnmatch(pattern, text.c_str(), FNM_CASEFOLD) == 0; });
}

bool has(const std::string& folder, const char* name) { return ::access(child_of(folder, name).c_str(), F_OK) == 0; }

}  // namespace

bool is_secret(std::string_view name) {
  return matches(name, {".*", "*.env", "*.pem", "*.key", "id_[der]*", "*secret*", "*credential*", "*password*",
                        "*api?key*", "*service?account*", "token", "token.*", "*_token.*", "kaggle.json"});
}

FileKind kind_of(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return name == "Makefile" ? FileKind::source : FileKind::other;
  if (name.starts_with('.')) return FileKind::other;
  const std::string extension = lowercase(name.substr(dot + 1));
  if (is_among(source_extensions, extension)) return FileKind::source;
  const bool is_settings = is_among(settings_extensions, extension);
  if (!is_settings && !is_among(text_extensions, extension)) return FileKind::other;
  if (is_secret(name)) return FileKind::other;
  return is_settings ? FileKind::settings : FileKind::text;
}

bool is_always_shared(const std::string& path) {
  return is_among(" .git .pixi node_modules site-packages wandb mlruns mlartifacts mlflow.db ", name_of(path)) ||
         has(path, "pyvenv.cfg") || has(path, "conda-meta");
}

bool is_never_frozen(const std::string& folder) {
  const std::string_view name = name_of(folder);
  return name.starts_with('.') || is_among(" __pycache__ lightning_logs multirun ", name) || is_always_shared(folder) ||
         is_run_folder(folder);
}

bool is_run_folder(const std::string& folder) { return has(folder, folder::lock) && has(folder, folder::experiment); }

bool is_scratch(std::string_view name) {
  return matches(name, {".env*", "nohup.out", "slurm-*.out", ".*.sw?", "*.ipynb", "*.lock", "lock.mdb", "__pycache__",
                        "lightning_logs", "multirun"});
}

bool is_log_or_document(std::string_view name) {
  return matches(name, {"*.log", "*.out", "*.err", "log.txt", "*.md", "*.rst", "*.tex", "*.pdf", ".git*", "docs"});
}

bool is_experiment(std::string_view name, std::string_view content) {
  return name.ends_with(".toml") && std::ranges::any_of(split(content, '\n'), [](const std::string& line) {
           return matches(trim(line), {"plugin[ =]*", "model.plugin[ =]*", "extends[ =]*.toml*"});
         });
}

}  // namespace engine::project
