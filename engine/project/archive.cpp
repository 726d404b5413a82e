#include "project/archive.hpp"

#include <zip.h>

#include "os/files.hpp"
#include "os/machine.hpp"
#include "project/listing.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine::project {

void write_archive(const std::string& file, const std::string& base, const std::vector<Copy>& copies,
                   const std::vector<std::string>& contents) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                                                                      zip_source_free);
  zip_source_keep(memory.get());
  zip_t* archive = zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr);
  bool is_whole = true;
  for (size_t index = 0; index < copies.size() && is_whole; ++index) {
    const Copy& copy = copies[index];
    const std::string name =
        (copy.path == base ? "." : copy.path.substr(child_of(base, "").size())) + (S_ISDIR(copy.mode) ? "/" : "");
    // A ZIP's own times are local and coarse, and libzip is slow to give a size because it converts the time too.
    const std::string comment = fmt("{} {}", copy.modified_at, copy.size);
    zip_source_t* content = zip_source_buffer(archive, contents[index].data(), contents[index].size(), 0);
    is_whole = zip_file_add(archive, name.c_str(), content, ZIP_FL_ENC_GUESS) >= 0 &&
               zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
               zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, copy.mode << 16U) == 0 &&
               zip_file_set_comment(archive, index, comment.data(), static_cast<uint16_t>(comment.size()), 0) == 0;
  }
  if (!is_whole || zip_close(archive) != 0 || zip_source_open(memory.get()) != 0)
    throw std::runtime_error(fmt("cannot make {}.", file));

  AtomicFile written(file, 0600);
  std::string chunk(size_t{1} << 20U, '\0');
  for (int64_t count = 0; (count = zip_source_read(memory.get(), chunk.data(), chunk.size())) > 0;)
    written.write({chunk.data(), static_cast<size_t>(count)});
  written.commit();
}

std::string home_tag(const Environment& environment) {
  return sha256(fmt("{} {} {} {}", host_name(), variable(environment, "ENGINE_HOME"),
                    variable(environment, "XDG_STATE_HOME"), variable(environment, "HOME")))
      .substr(0, 8);
}

Archive::Archive(std::string file, const std::string& base)
    : file_(std::move(file)), zip_(zip_open(file_.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
  if (!zip_) refuse();
  copies_.resize(zip_get_num_entries(zip_.get(), 0));
  for (size_t index = 0; index < copies_.size(); ++index) {
    uint32_t attributes = 0;
    const char* comment = zip_file_get_comment(zip_.get(), index, nullptr, ZIP_FL_ENC_RAW);
    const char* whole_name = zip_get_name(zip_.get(), index, ZIP_FL_ENC_RAW);
    if (comment == nullptr || whole_name == nullptr ||
        zip_file_get_external_attributes(zip_.get(), index, 0, nullptr, &attributes) != 0)
      refuse();
    std::string_view name = whole_name;
    if (name.ends_with('/')) name.remove_suffix(1);
    char* size = nullptr;
    const int64_t time = std::strtoll(comment, &size, 10);
    copies_[index] = {name == "." ? base : child_of(base, name), attributes >> 16U, std::strtoll(size, nullptr, 10),
                      time};
  }
}

std::string Archive::content(size_t index) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(zip_fopen_index(zip_.get(), index, 0), zip_fclose);
  std::string bytes(static_cast<size_t>(copies_[index].size), '\0');
  // The checksum is compared at the read that finds the end.
  char beyond = 0;
  if (!stream || zip_fread(stream.get(), bytes.data(), bytes.size()) != copies_[index].size ||
      zip_fread(stream.get(), &beyond, 1) != 0)
    refuse();
  return bytes;
}

void Archive::refuse() const {
  throw std::runtime_error(
      fmt("its frozen code, {}, is missing or damaged. `engine resume RUN --refreeze` takes the project's code as it "
          "now is.",
          file_));
}

}  // namespace engine::project
