#pragma once

#include <memory>
#include <vector>

#include "os/process.hpp"
#include "project/mirror.hpp"

struct zip;

// A frozen project is one ZIP file, which is not compressed since every run unpacks it.
namespace engine::project {

/// Replaces nothing, and only its owner can read it. Names are relative to `base`.
void write_archive(const std::string& file, const std::string& base, const std::vector<Copy>& copies,
                   const std::vector<std::string>& contents);

/// In the name of all that is kept for one ENGINE_HOME, since that knows only which of its own runs still need it.
std::string home_tag(const Environment& environment);

class Archive {
 public:
  Archive(std::string file, const std::string& base);

  /// Each folder comes before what is in it.
  const std::vector<Copy>& copies() const { return copies_; }
  /// Of a file, or the target of a link.
  std::string content(size_t index) const;

 private:
  [[noreturn]] void refuse() const;

  std::string file_;
  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::vector<Copy> copies_;
};

}  // namespace engine::project
