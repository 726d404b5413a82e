#pragma once

#include <memory>

#include "data/cache.hpp"

struct zip;
struct zip_source;

namespace engine {

/// An .npz file: a ZIP archive whose members are stored or deflated.
class ZipFile {
 public:
  explicit ZipFile(const fs::path& path);

  /// Of its members, by index.
  std::vector<std::string> names() const;
  /// A member's bytes, with their checksum tested, and the mapping that holds them.
  std::pair<std::string_view, std::shared_ptr<const MappedFile>> open(size_t index, Decoding& decoding) const;

 private:
  [[noreturn]] void refuse() const;

  std::string name_;
  std::shared_ptr<const MappedFile> file_;
  zip_source* source_ = nullptr;  ///< owned by archive_
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace engine
