#include "os/elf.hpp"

#include <elf.h>

#include <cstring>
#include <vector>

namespace engine {
namespace {

template <class T>
std::optional<T> read_at(std::string_view image, uint64_t offset) {
  if (offset > image.size() || image.size() - offset < sizeof(T)) return std::nullopt;
  T value{};
  std::memcpy(&value, image.data() + offset, sizeof value);
  return value;
}

}  // namespace

std::optional<std::string> library_search_path(std::string_view image) {
  const auto header = read_at<Elf64_Ehdr>(image, 0);
  if (!header || !image.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_type != ET_DYN)
    return std::nullopt;

  std::vector<Elf64_Phdr> segments;
  for (uint64_t index = 0; index < header->e_phnum; ++index) {
    const auto segment = read_at<Elf64_Phdr>(image, header->e_phoff + (index * sizeof(Elf64_Phdr)));
    if (!segment || segment->p_offset > image.size() || segment->p_filesz > image.size() - segment->p_offset)
      return std::nullopt;
    segments.push_back(*segment);
  }

  uint64_t strings = 0;
  std::optional<uint64_t> path;
  for (const auto& segment : segments) {
    for (uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = read_at<Elf64_Dyn>(image, segment.p_offset + at).value_or(Elf64_Dyn{});
      if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
      if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH) path = entry.d_un.d_val;
    }
  }
  for (const auto& segment : segments) {
    if (!path || segment.p_type != PT_LOAD || strings + *path - segment.p_vaddr >= segment.p_filesz) continue;
    const std::string_view rest = image.substr(segment.p_offset + (strings + *path - segment.p_vaddr));
    return std::string(rest.substr(0, rest.find('\0')));
  }
  return "";
}

}  // namespace engine
