#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace engine::project {

/// A frozen file, link or folder.
struct Copy {
  std::string path;  ///< in the project itself
  unsigned mode = 0;
  int64_t size = 0;
  int64_t modified_at = 0;
};

/// A script's view of the file system, in its run's folder. The project is at its own path in there, so that any number
/// of `..` lead where they did. Each entry is a frozen copy, a link to the original, or the run's own.
class Mirror {
 public:
  explicit Mirror(const std::string& run_dir);

  const std::string& root() const { return root_; }
  std::string of(const std::string& path) const { return root_ + path; }

  /// What a link to `path` holds. The Python hook knows by the spelling which links it must not write through.
  static std::string private_target(const std::string& path) { return "/." + path; }
  static std::string shared_target(const std::string& path) { return path; }

  /// Says what is about to be copied in, so that whoever clears up can tell that from what the run wrote.
  void note_copies(const std::vector<Copy>& copies) const;
  /// Empty once it has been cleared up.
  std::vector<Copy> copies() const;
  bool is_in_use() const;
  /// Everything is in place, so whatever is missing later the run has deleted.
  void note_complete() const;
  /// When that was. Only once, since clearing up makes things go missing too.
  std::optional<double> take_completion_time() const;
  /// What the run has deleted stays deleted when it resumes.
  void note_cleared(const std::set<std::string>& deleted) const;
  std::set<std::string> deleted() const;

  /// What the Python hook has noted, once: the project's checkpoints that were read, and the project's own folders in
  /// which Python was started.
  std::vector<std::string> take_checkpoints_read() const { return take("/read"); }
  std::vector<std::string> take_escapes() const { return take("/escaped"); }

 private:
  std::vector<std::string> take(const char* name) const;

  std::string root_;
  std::string copies_;
  std::string complete_;
  std::string deleted_;
};

/// The folder in `Mirror::root` that holds its notes.
inline constexpr const char* mirror_notes = "/.engine";

}  // namespace engine::project
