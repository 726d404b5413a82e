#pragma once

#include <string>

// What a project's files and folders are, going by their names. docs/frozen-code.md has the lists.
namespace engine::project {

/// A larger source or settings file is linked, like data.
inline constexpr int64_t largest_source = int64_t{1} << 20U;

enum class FileKind {
  source,
  settings,
  text,  ///< settings or data, depending on how many there are
  other
};

bool is_secret(std::string_view name);
/// One that looks like a secret is `other`, so that it is never copied.
FileKind kind_of(std::string_view name);

/// A virtual environment, a repository's own files or a tracker's store: every run uses the project's.
bool is_always_shared(const std::string& path);
/// One that holds no code of the project's, whatever is in it.
bool is_never_frozen(const std::string& folder);
bool is_run_folder(const std::string& folder);
/// It changes while runs are under way, and is no input of theirs.
bool is_scratch(std::string_view name);
/// It is an input only if the code or the experiment names it.
bool is_log_or_document(std::string_view name);

bool is_experiment(std::string_view name, std::string_view content);

}  // namespace engine::project
