#include "worker/freezing/survey.hpp"

#include <array>

#include "os/files.hpp"
#include "os/process.hpp"
#include "os/project.hpp"
#include "project/file_kinds.hpp"
#include "project/listing.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::project {
namespace {

// docs/frozen-code.md has these figures.

constexpr off_t largest_text = off_t{256} << 10U;
constexpr off_t largest_named = off_t{16} << 20U;
constexpr size_t most_files = 20'000;
constexpr off_t most_bytes = off_t{128} << 20U;
constexpr off_t most_bytes_of_text = off_t{16} << 20U;
// A folder without code gets a link for each file if it is this small, so that new files in it are the run's own in any
// language. Each link costs every run some time, so there is a limit over all such folders too.
constexpr size_t small_folder = 200;
constexpr size_t most_in_small_folders = 1000;
// With this many files that are not code, a folder is data, even if a script to prepare it is among them.
constexpr size_t data_folder = 1000;
// After this many subfolders of data, and no code, the rest are taken to be data too.
constexpr size_t enough_data_folders = 20;

// A subfolder of a home that a script only mentions, and that has more code than this, is some other project.
constexpr size_t most_in_a_mention = 500;

struct TooMuchCode {};

struct Folder {
  std::string path;
  std::array<std::vector<std::string>, 4> files;  ///< by FileKind
  std::vector<std::string> links;
  std::vector<std::string> subfolders;
  std::vector<Folder> children;
  // In all that was seen under it.
  size_t entries = 0;
  size_t sources = 0;
  size_t settings = 0;

  std::vector<std::string>& of(FileKind kind) { return files.at(static_cast<size_t>(kind)); }
  size_t data_files() { return of(FileKind::text).size() + of(FileKind::other).size() + links.size(); }
  bool has_code() const { return sources > 0 || 2 * settings > entries - children.size(); }
};

std::string real_path(const std::string& path) {
  std::error_code missing;
  return fs::canonical(path, missing);
}

/// A home or /tmp holds much besides the script, and nobody means all that by "the project".
bool is_common_ground(const std::string& folder) {
  const auto status = status_of(folder);
  return is_within(real_path(variable(current_environment(), "HOME")), folder) ||
         (status && (status->st_mode & S_ISVTX) != 0);
}

std::string project_around(const std::string& folder) {
  const std::string project = project_of(folder);
  return is_common_ground(project) ? real_path(folder) : project;
}

bool is_installed(const std::string& file) {
  for (std::string folder = parent_of(file); folder != "/"; folder = parent_of(folder)) {
    if (is_always_shared(folder)) return true;
  }
  return file.starts_with("/usr/bin/") || file.starts_with("/usr/local/bin/");
}

class Surveyor {
 public:
  /// If it `is_selective`, it goes into only those subfolders of a root that its scripts seem to use.
  Surveyor(const ProjectPaths& paths, bool is_selective) : runs_(real_path(paths.runs)), is_selective_(is_selective) {
    const std::string project = project_around(paths.folder);
    for (const std::string& directory : paths.directories) {
      const std::string real = real_path(directory);
      if (!is_folder(status_of(real))) continue;
      add_root(is_within(real, project) ? project : project_around(real));
      wanted_.insert(real);
    }
    for (const std::string& word : paths.words) add_named(word);
  }

  Survey finish() && {
    for (const std::string& root : found_.roots) {
      Folder top = scan(root, true);
      select(top);
    }
    for (const std::string& folder : wanted_) add_folder(folder);
    return std::move(found_);
  }

 private:
  bool is_in_a_root(const std::string& path) const {
    return std::ranges::any_of(found_.roots, [&](const std::string& root) { return is_within(path, root); });
  }

  bool leads_to_wanted(const std::string& folder) const {
    return std::ranges::any_of(wanted_, [&](const std::string& path) { return is_within(path, folder); });
  }

  void add_root(const std::string& root) {
    if (std::ranges::count(found_.roots, root) == 0) found_.roots.push_back(root);
  }

  void add_named(const std::string& word) {
    mentions_ += word + "\n";
    const std::string file = real_path(word);
    const auto status = status_of(file);
    if (!status || !S_ISREG(status->st_mode) || is_installed(file)) return;
    if (is_secret(name_of(file)) && kind_of(name_of(file)) != FileKind::source) return;
    if (!is_in_a_root(file) && kind_of(name_of(file)) == FileKind::source) add_root(project_around(parent_of(file)));
    if (is_in_a_root(file) && add_file(file, largest_named)) wanted_.insert(parent_of(file));
  }

  void add_folder(const std::string& path) {
    for (std::string folder = path; is_in_a_root(folder) && found_.folders.insert(folder).second;)
      folder = parent_of(folder);
  }

  /// Gives its size, or nothing if it is left to be linked.
  std::optional<off_t> add_file(const std::string& path, off_t largest) {
    const auto status = status_of(path);
    if (!status || status->st_size > largest || ::access(path.c_str(), R_OK) != 0) return std::nullopt;
    if (found_.files.insert(path).second) bytes_ += status->st_size;
    if (found_.files.size() > most_files || bytes_ > most_bytes) throw TooMuchCode();
    return status->st_size;
  }

  /// False if it was left unfinished, as data.
  bool list(Folder& folder) const {
    const bool is_wanted = leads_to_wanted(folder.path);
    return list_folder(folder.path, [&](std::string_view name, EntryType type) {
      if (type == EntryType::file) folder.of(kind_of(name)).emplace_back(name);
      if (type == EntryType::link) folder.links.emplace_back(name);
      if (type == EntryType::folder) folder.subfolders.emplace_back(name);
      ++folder.entries;
      return is_wanted || folder.data_files() <= data_folder ||
             status_of(child_of(folder.path, "__init__.py")).has_value();
    });
  }

  Folder scan(const std::string& path, bool is_root) {
    Folder folder{path};
    if (!list(folder) && !is_root) return {.path = path, .entries = data_folder + 1};
    folder.sources = folder.of(FileKind::source).size();
    sources_seen_ += folder.sources;
    if (sources_seen_ > most_sources_) throw TooMuchCode();
    folder.settings = folder.of(FileKind::settings).size();
    if (is_settings_folder(path)) folder.settings += folder.of(FileKind::text).size();
    const bool chooses = is_root && (is_selective_ || is_common_ground(path));
    if (chooses) read_mentions(folder);
    std::ranges::sort(folder.subfolders);
    for (const std::string& name : folder.subfolders) {
      const std::string child = child_of(path, name);
      const bool has_seen_enough = !is_root && !folder.has_code() && folder.entries > 2 * data_folder &&
                                   folder.children.size() >= enough_data_folders;
      const bool is_passed_over = has_seen_enough || (chooses && !is_mentioned(name)) || is_never_frozen(child);
      if (is_passed_over && !leads_to_wanted(child)) continue;
      const bool may_be_foreign = chooses && !leads_to_wanted(child) && !is_imported(name);
      if (may_be_foreign && !has_little_code(child)) continue;
      const Folder& inner = folder.children.emplace_back(scan(child, false));
      folder.entries += inner.entries;
      folder.sources += inner.sources;
      folder.settings += inner.settings;
    }

    return folder;
  }

  /// `text` is followed by what cannot be part of a name.
  bool has_word(const std::string& text) const {
    for (size_t at = mentions_.find(text); at != std::string::npos; at = mentions_.find(text, at + 1)) {
      const auto next = static_cast<unsigned char>(mentions_[at + text.size()]);
      if (std::isalnum(next) == 0 && next != '_' && next != '-') return true;
    }
    return false;
  }

  bool is_imported(const std::string& name) const { return has_word("import " + name) || has_word("from " + name); }

  bool is_mentioned(const std::string& name) const {
    return std::ranges::any_of(std::string_view("\"'/ ="), [&](char before) { return has_word(before + name); });
  }

  bool has_little_code(const std::string& path) {
    const size_t limit = std::exchange(most_sources_, sources_seen_ + most_in_a_mention);
    const size_t seen = sources_seen_;
    bool is_little = true;
    try {
      scan(path, false);
    } catch (const TooMuchCode&) {
      is_little = false;
    }
    most_sources_ = limit;
    sources_seen_ = seen;
    return is_little;
  }

  /// It is, or is in, a folder of the project's with a name such as `configs`.
  bool is_settings_folder(const std::string& path) const {
    return std::ranges::any_of(found_.roots, [&](const std::string& root) {
      return is_within(path, root) && path.find("/conf", root.size()) != std::string::npos;
    });
  }

  void read_mentions(Folder& root) {
    for (const FileKind kind : {FileKind::source, FileKind::settings}) {
      for (const std::string& name : root.of(kind)) {
        const std::string path = child_of(root.path, name);
        if (add_file(path, largest_source)) mentions_ += try_read_file(path).value_or("");
      }
    }
  }

  void select(Folder& folder) {
    found_.folders.insert(folder.path);
    select_files(folder);
    std::ranges::stable_sort(folder.children, {}, &Folder::entries);
    for (Folder& child : folder.children) {
      if (child.has_code() || leads_to_wanted(child.path)) {
        select(child);
      } else if (child.path != runs_ && child.entries <= small_folder &&
                 in_small_folders_ + child.entries < most_in_small_folders) {
        in_small_folders_ += child.entries - child.children.size() + 1;
        select_all(child);
      }
    }
  }

  void select_all(Folder& folder) {
    found_.folders.insert(folder.path);
    select_files(folder);
    for (Folder& child : folder.children) {
      if (child.path != runs_) select_all(child);
    }
  }

  void select_files(Folder& folder) {
    for (const FileKind kind : {FileKind::source, FileKind::settings}) {
      for (const std::string& name : folder.of(kind)) add_file(child_of(folder.path, name), largest_source);
    }
    auto& texts = folder.of(FileKind::text);
    if (texts.size() > small_folder && !is_settings_folder(folder.path)) texts.clear();
    std::ranges::sort(texts);
    for (const std::string& name : texts) {
      if (bytes_of_text_ < most_bytes_of_text)
        bytes_of_text_ += add_file(child_of(folder.path, name), largest_text).value_or(0);
    }
    if (folder.data_files() > data_folder) return;
    for (const std::string& name : folder.of(FileKind::other)) {
      const std::string path = child_of(folder.path, name);
      if (name.find('.') == std::string::npos && is_script(path)) add_file(path, largest_source);
    }
    for (const std::string& name : folder.links) {
      const std::string path = child_of(folder.path, name);
      if (is_in_a_root(real_path(path))) found_.files.insert(path);
    }
  }

  static bool is_script(const std::string& path) {
    const auto status = status_of(path);
    return status && (status->st_mode & S_IXUSR) != 0 && status->st_size <= largest_source &&
           try_read_file(path).value_or("").starts_with("#!");
  }

  std::string runs_;
  bool is_selective_;
  std::set<std::string> wanted_;  ///< folders in which a command runs, or that hold a file that it names
  std::string mentions_;
  Survey found_;
  off_t bytes_ = 0;
  off_t bytes_of_text_ = 0;
  size_t in_small_folders_ = 0;
  size_t sources_seen_ = 0;
  size_t most_sources_ = 2 * most_files;
};

}  // namespace

Survey survey(const ProjectPaths& paths) {
  for (const bool is_selective : {false, true}) {
    try {
      return Surveyor(paths, is_selective).finish();
    } catch (const TooMuchCode&) {
      continue;
    }
  }
  throw UsageError(fmt(
      "{} has over {} source and configuration files, or over {} MiB of them, which is too much to freeze. Give the "
      "script a smaller folder or repository of its own, or set model.in_place = true.",
      project_around(paths.folder), most_files, most_bytes >> 20U));
}

}  // namespace engine::project
