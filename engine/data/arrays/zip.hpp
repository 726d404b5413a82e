#pragma once

#include <memory>

#include "data/cache.hpp"

namespace engine {

/// As much of the ZIP format as an .npz file uses: stored and deflated members, and ZIP64.
class ZipFile {
 public:
  struct Member {
    std::string name;
    uint64_t method = 0;
    uint64_t crc = 0;
    uint64_t stored_size = 0;
    uint64_t size = 0;
    uint64_t offset = 0;
  };

  explicit ZipFile(const fs::path& path);

  const std::vector<Member>& members() const { return members_; }
  /// A member's bytes, with their checksum tested, and the mapping that holds them.
  std::pair<std::string_view, std::shared_ptr<const MappedFile>> open(const Member& member, Decoding& decoding) const;

 private:
  [[noreturn]] void refuse() const;
  std::string_view bytes_at(uint64_t offset, uint64_t size) const;
  uint64_t number_at(uint64_t offset, uint64_t size) const;
  uint64_t read_member(uint64_t offset);
  void inflate(std::string_view stored, uint64_t size, const Sink& sink, Decoding& decoding) const;

  std::string name_;
  std::shared_ptr<const MappedFile> file_;
  std::vector<Member> members_;
};

}  // namespace engine
