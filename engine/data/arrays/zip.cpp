#include "data/arrays/zip.hpp"

#include <zip.h>
#include <zlib.h>

#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {

ZipFile::ZipFile(const fs::path& path)
    : name_(path), file_(std::make_shared<MappedFile>(path)), archive_(nullptr, zip_discard) {
  const std::string_view bytes = file_->bytes();
  if (!bytes.starts_with("PK")) throw UsageError(fmt("{} is not an .npz file. Write it with numpy.savez.", name_));
  source_ = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source_, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source_);
  refuse();
}

void ZipFile::refuse() const { throw UsageError(fmt("{} is cut short or damaged. Save or copy it again.", name_)); }

std::vector<std::string> ZipFile::names() const {
  std::vector<std::string> names(zip_get_num_entries(archive_.get(), 0));
  for (size_t index = 0; index < names.size(); ++index) {
    const char* name = zip_get_name(archive_.get(), index, ZIP_FL_ENC_RAW);
    if (name == nullptr) refuse();
    names[index] = name;
  }
  return names;
}

std::pair<std::string_view, std::shared_ptr<const MappedFile>> ZipFile::open(size_t index, Decoding& decoding) const {
  zip_stat_t member{};
  if (zip_stat_index(archive_.get(), index, 0, &member) != 0) refuse();
  if ((member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) ||
      member.encryption_method != ZIP_EM_NONE) {
    throw UsageError(
        fmt("{} is compressed or encrypted in a way that NumPy does not use. Write it with numpy.savez.", name_));
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!stream) refuse();

  if (member.comp_method == ZIP_CM_STORE) {
    // It is used where it lies, with no copy. libzip tells where that is only by reading from there.
    char first = 0;
    if (zip_fread(stream.get(), &first, 1) != 1) refuse();
    const std::string_view bytes = file_->bytes().substr(zip_source_tell(source_) - 1, member.size);
    if (bytes.size() != member.size ||
        ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != member.crc) {
      refuse();
    }
    return {bytes, file_};
  }

  const auto inflated = std::make_shared<const MappedFile>(decoding.scratch([&](const Sink& sink) {
    std::string chunk(size_t{1} << 20U, '\0');
    uint64_t done = 0;
    while (const int64_t count = zip_fread(stream.get(), chunk.data(), chunk.size())) {
      done += count;
      if (count < 0 || done > member.size) refuse();
      sink({chunk.data(), static_cast<size_t>(count)});
      decoding.progress(done, member.size);
    }
    if (done != member.size) refuse();
  }));
  return {inflated->bytes(), inflated};
}

}  // namespace engine
