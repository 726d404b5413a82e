#pragma once

#include <sys/stat.h>

#include <map>
#include <vector>

#include "os/fd.hpp"
#include "run/units.hpp"

// What takes room in runs' folders. Every call blocks, and none follows a link.
namespace engine {

/// Counts each file once, however many names it has.
class DiskUsage {
 public:
  /// A file, or a folder with all that is in it.
  void add(const fs::path& path);

  Bytes used() const;
  /// By deleting them: a file that has a name elsewhere stays.
  Bytes freed() const;

 private:
  struct File {
    Bytes size;
    nlink_t other_names = 0;
  };
  std::map<std::pair<dev_t, ino_t>, File> files_;
};

/// Weights, checkpoints and whatever else a run wrote, but for its records, curves and logs.
std::vector<fs::path> outputs_in(const fs::path& folder);
/// Those, and the folders that this empties.
void remove_outputs(const fs::path& folder);

}  // namespace engine
