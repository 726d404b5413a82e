#include "project/mirror.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "os/files.hpp"
#include "project/listing.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::project {
namespace {

/// Each ends in a zero byte, since a path may hold any other.
std::vector<std::string> records_in(const std::string& file) {
  auto records = split(try_read_file(file).value_or(""), '\0');
  if (!records.empty()) records.pop_back();
  return records;
}

void write_records(const std::string& file, const std::string& records) {
  make_directories(fs::path(file).parent_path());
  write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(), records, file);
}

}  // namespace

Mirror::Mirror(const std::string& run_dir)
    : root_(fs::weakly_canonical(run_dir) / folder::root),
      copies_(root_ + mirror_notes + "/copies"),
      complete_(root_ + mirror_notes + "/complete"),
      deleted_(root_ + mirror_notes + "/deleted") {}

void Mirror::note_copies(const std::vector<Copy>& copies) const {
  std::string records;
  for (const Copy& copy : copies)
    records += fmt("{} {} {} {}{}", copy.mode, copy.size, copy.modified_at, copy.path, '\0');
  write_records(copies_, records);
}

std::vector<Copy> Mirror::copies() const {
  std::vector<Copy> copies;
  for (std::string& record : records_in(copies_)) {
    Copy& copy = copies.emplace_back();
    char* rest = record.data();
    copy.mode = static_cast<unsigned>(std::strtoul(rest, &rest, 10));
    copy.size = std::strtoll(rest, &rest, 10);
    copy.modified_at = std::strtoll(rest, &rest, 10);
    copy.path = *rest == ' ' ? rest + 1 : rest;
  }
  return copies;
}

bool Mirror::is_in_use() const { return ::access(copies_.c_str(), F_OK) == 0; }

void Mirror::note_complete() const { write_records(complete_, ""); }

std::optional<double> Mirror::take_completion_time() const {
  const auto status = status_of(complete_);
  return status && ::unlink(complete_.c_str()) == 0 ? std::optional(changed_at(*status)) : std::nullopt;
}

void Mirror::note_cleared(const std::set<std::string>& deleted) const {
  ::unlink(copies_.c_str());
  ::unlink(deleted_.c_str());
  std::string records;
  for (const std::string& path : deleted) records.append(path).push_back('\0');
  if (!records.empty()) write_records(deleted_, records);
  ::rmdir((root_ + mirror_notes).c_str());
}

std::vector<std::string> Mirror::take(const char* name) const {
  const std::string file = root_ + mirror_notes + name;
  auto records = records_in(file);
  ::unlink(file.c_str());
  return records;
}

std::set<std::string> Mirror::deleted() const {
  const auto records = records_in(deleted_);
  return {records.begin(), records.end()};
}

}  // namespace engine::project
