#include "data/arrays/zip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

#include "run/error.hpp"
#include "text/format.hpp"

// The offsets are those of PKWARE's APPNOTE.TXT, section 4.3.
namespace engine {

ZipFile::ZipFile(const fs::path& path) : name_(path), file_(std::make_shared<MappedFile>(path)) {
  const std::string_view bytes = file_->bytes();
  if (!bytes.starts_with("PK")) throw UsageError(fmt("{} is not an .npz file. Write it with numpy.savez.", name_));
  const size_t tail = bytes.size() - std::min<size_t>(bytes.size(), 65535 + 22);
  const size_t found = bytes.substr(tail).rfind("PK\5\6");
  if (found == std::string_view::npos) refuse();
  const size_t end = tail + found;
  uint64_t count = number_at(end + 10, 2);
  uint64_t offset = number_at(end + 16, 4);
  if (end >= 20 && bytes_at(end - 20, 4) == "PK\6\7") {
    const uint64_t end64 = number_at(end - 12, 8);
    count = number_at(end64 + 32, 8);
    offset = number_at(end64 + 48, 8);
  }
  for (; count > 0; --count) offset = read_member(offset);
}

void ZipFile::refuse() const { throw UsageError(fmt("{} is cut short or damaged. Save or copy it again.", name_)); }

std::string_view ZipFile::bytes_at(uint64_t offset, uint64_t size) const {
  const std::string_view bytes = file_->bytes();
  if (offset > bytes.size() || size > bytes.size() - offset) refuse();
  return bytes.substr(offset, size);
}

uint64_t ZipFile::number_at(uint64_t offset, uint64_t size) const {
  uint64_t number = 0;
  std::ranges::copy(bytes_at(offset, size), reinterpret_cast<char*>(&number));
  return number;
}

/// Gives the offset of the next.
uint64_t ZipFile::read_member(uint64_t offset) {
  if (bytes_at(offset, 4) != "PK\1\2") refuse();
  Member member{std::string(bytes_at(offset + 46, number_at(offset + 28, 2))),
                number_at(offset + 10, 2),
                number_at(offset + 16, 4),
                number_at(offset + 20, 4),
                number_at(offset + 24, 4),
                number_at(offset + 42, 4)};
  const uint64_t extras = offset + 46 + member.name.size();
  const uint64_t extras_end = extras + number_at(offset + 30, 2);
  for (uint64_t extra = extras; extra + 4 <= extras_end; extra += 4 + number_at(extra + 2, 2)) {
    if (number_at(extra, 2) != 1) continue;
    uint64_t wide = extra + 4;
    for (uint64_t* number : {&member.size, &member.stored_size, &member.offset}) {
      if (*number == 0xFFFFFFFF) *number = number_at(std::exchange(wide, wide + 8), 8);
    }
  }
  members_.push_back(std::move(member));
  return extras_end + number_at(offset + 32, 2);
}

void ZipFile::inflate(std::string_view stored, uint64_t size, const Sink& sink, Decoding& decoding) const {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&::inflateEnd)> cleanup(&stream, ::inflateEnd);
  std::string chunk(size_t{1} << 20U, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    const std::string_view rest = stored.substr(stream.total_in, chunk.size());
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = static_cast<uInt>(rest.size());
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = static_cast<uInt>(chunk.size());
    status = ::inflate(&stream, Z_NO_FLUSH);
    if ((status != Z_OK && status != Z_STREAM_END) || stream.total_out > size) refuse();
    sink({chunk.data(), chunk.size() - stream.avail_out});
    decoding.progress(stream.total_out, size);
  }
}

std::pair<std::string_view, std::shared_ptr<const MappedFile>> ZipFile::open(const Member& member,
                                                                             Decoding& decoding) const {
  if (bytes_at(member.offset, 4) != "PK\3\4") refuse();
  const uint64_t start = member.offset + 30 + number_at(member.offset + 26, 2) + number_at(member.offset + 28, 2);
  std::string_view bytes = bytes_at(start, member.stored_size);
  std::shared_ptr<const MappedFile> holder = file_;
  if (member.method == Z_DEFLATED) {
    holder = std::make_shared<MappedFile>(
        decoding.scratch([&](const Sink& sink) { inflate(bytes, member.size, sink, decoding); }));
    bytes = holder->bytes();
  } else if (member.method != 0) {
    throw UsageError(fmt("{} is compressed in a way that NumPy does not use. Write it with numpy.savez.", name_));
  }
  if (bytes.size() != member.size ||
      ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != member.crc) {
    refuse();
  }
  return {bytes, holder};
}

}  // namespace engine
