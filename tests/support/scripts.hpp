#pragma once

#include <fcntl.h>

#include <set>

#include "support/python.hpp"

// For tests of a script's frozen code and of its folder.
namespace engine::test {

inline constexpr const char* loss_pattern = "metric_patterns = { val_loss = 'val_loss=(\\S+)' }\n";
inline constexpr const char* one_slot = "[[devices]]\nname = 'cpu'\nslots = 1\n";

/// Ends inside [model].
inline std::string in_shell(const Sandbox& box, const std::string& source) {
  return fmt("[model]\nplugin = 'command'\ncommand = ['sh', '{}']\n{}", box.write("train.sh", source), loss_pattern);
}

inline std::string sweep_of(int trials) {
  Words values;
  for (int value = 1; value <= trials; ++value) values.push_back(std::to_string(value));
  return fmt("[sweep.parameters]\n'model.args.n' = [{}]\n", join(values, ", "));
}

/// Keeps the one slot until the file `go` is there.
inline void block_the_queue(Sandbox& box) { box.once_at_step(box.submit(unruly("until = 'go'"))); }

inline Json losses_of(const Json& runs) { return runs.pluck("metrics").pluck("val_loss"); }

/// Every file and link under a folder, sorted, with spaces between.
inline std::string files_under(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_directory()) names.insert(entry.path().lexically_relative(folder));
  }
  return join({names.begin(), names.end()}, " ");
}

/// So many that their folder is linked whole.
inline void write_many(const Sandbox& box, const std::string& folder, int count = 300) {
  fs::create_directories(box.dir() / folder);
  for (int index = 0; index < count; ++index) open_file(box.dir() / folder / fmt("{}.png", index), O_WRONLY | O_CREAT);
}

}  // namespace engine::test
