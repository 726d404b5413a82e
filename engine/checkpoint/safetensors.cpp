#include "checkpoint/safetensors.hpp"

#include <unistd.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

// The header comes first but is known last, so data starts one block in, and is moved if the header outgrows that.
constexpr uint64_t block = 16384;
constexpr uint64_t largest_header = 100'000'000;
constexpr const char* checksum_key = "crc32";

struct Dtype {
  uint32_t code;
  std::string_view name;
  uint64_t size;
};

constexpr std::array<Dtype, 10> dtypes{{{ENGINE_DTYPE_U8, "U8", 1},
                                        {ENGINE_DTYPE_I8, "I8", 1},
                                        {ENGINE_DTYPE_I16, "I16", 2},
                                        {ENGINE_DTYPE_I32, "I32", 4},
                                        {ENGINE_DTYPE_I64, "I64", 8},
                                        {ENGINE_DTYPE_F16, "F16", 2},
                                        {ENGINE_DTYPE_BF16, "BF16", 2},
                                        {ENGINE_DTYPE_F32, "F32", 4},
                                        {ENGINE_DTYPE_F64, "F64", 8},
                                        {ENGINE_DTYPE_BOOL, "BOOL", 1}}};

bool shape_fills(std::span<const int64_t> shape, uint64_t element_size, uint64_t bytes) {
  uint64_t total = element_size;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(total, extent, &total)) return false;
  }
  return total == bytes;
}

unsigned long crc_after(unsigned long crc, std::string_view bytes) {
  return bytes.empty() ? crc : ::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void write_at(const AtomicFile& file, uint64_t offset, std::string_view bytes) {
  if (::lseek(file.fd(), static_cast<off_t>(offset), SEEK_SET) < 0)
    throw_errno("cannot write " + file.target().string());
  file.write(bytes);
}

}  // namespace

void SafetensorsWriter::add(const std::string& name, const engine_array& array) {
  const auto* dtype = std::ranges::find(dtypes, array.dtype, &Dtype::code);
  const std::span shape(array.shape, array.shape != nullptr ? array.rank : 0);
  if (dtype == dtypes.end() || shape.size() != array.rank || !shape_fills(shape, dtype->size, array.bytes) ||
      (array.data == nullptr && array.bytes > 0)) {
    throw std::runtime_error(fmt("the array '{}' has a type, a shape and a size that do not agree", name));
  }
  if (header_.contains(name) || name == "__metadata__")
    throw std::runtime_error(fmt("two arrays are both saved as '{}'", name));
  header_[name] = {{"dtype", dtype->name},
                   {"shape", json::array(shape.begin(), shape.end())},
                   {"data_offsets", json::array{size_, size_ + array.bytes}}};

  const std::string_view bytes(static_cast<const char*>(array.data), array.bytes);
  write_at(file_, block + size_, bytes);
  crc_ = crc_after(crc_, bytes);
  size_ += array.bytes;
}

void SafetensorsWriter::move_data_to(uint64_t start) const {
  std::string chunk;
  for (uint64_t end = size_; end > 0; end -= chunk.size()) {
    chunk.resize(std::min<uint64_t>(end, 1U << 20U));
    const uint64_t from = end - chunk.size();
    if (::pread(file_.fd(), chunk.data(), chunk.size(), static_cast<off_t>(block + from)) != std::ssize(chunk)) {
      throw_errno("cannot write " + file_.target().string());
    }
    write_at(file_, start + from, chunk);
  }
}

void SafetensorsWriter::commit(const Metadata& metadata, bool checksum) {
  Metadata stored = metadata;
  if (checksum) stored[checksum_key] = std::to_string(crc_);
  header_["__metadata__"] = encode(stored);
  std::string header = std::string(sizeof(uint64_t), '\0') + dump_json(header_, JsonStyle::strict);
  header.resize((header.size() + block - 1) / block * block, ' ');
  const uint64_t length = header.size() - sizeof(uint64_t);
  std::memcpy(header.data(), &length, sizeof length);
  if (header.size() > block) move_data_to(header.size());
  write_at(file_, 0, header);
  file_.commit();
}

SafetensorsReader::SafetensorsReader(const fs::path& path) : file_(path) {
  try {
    parse();
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt("{} is damaged: {}", path.string(), error.what()));
  }
}

void SafetensorsReader::parse() {
  const std::string_view bytes = file_.bytes();
  uint64_t length = 0;
  if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\x89HDF"))
    throw std::runtime_error("it is not safetensors, but what torch.save or Keras writes. Save it with safetensors");
  if (length == 0 || length > largest_header || length > bytes.size() - sizeof length)
    throw std::runtime_error("its header is cut short");
  const std::string_view data = bytes.substr(sizeof length + length);

  const json::value header = parse_json(bytes.substr(sizeof length, length));
  for (const auto& [name, description] : header.as_object()) {
    if (name == "__metadata__") {
      decode(description, metadata_);
      continue;
    }
    const auto* dtype = std::ranges::find(dtypes, text_of(member(description, "dtype")), &Dtype::name);
    if (dtype == dtypes.end()) throw std::runtime_error(fmt("'{}' has an unknown type", std::string_view(name)));
    const auto shape = decoded<std::vector<int64_t>>(member(description, "shape"));
    const auto offsets = decoded<std::vector<uint64_t>>(member(description, "data_offsets"));
    if (offsets.size() != 2 || offsets[0] > offsets[1] || offsets[1] > data.size() ||
        !shape_fills(shape, dtype->size, offsets[1] - offsets[0])) {
      throw std::runtime_error(fmt("'{}' is cut short, or does not fit its shape", std::string_view(name)));
    }
    entries_.push_back({name, dtype->code, shape, data.substr(offsets[0], offsets[1] - offsets[0])});
  }
  if (metadata_.contains(checksum_key) && metadata_.at(checksum_key) != std::to_string(crc_after(0, data))) {
    throw std::runtime_error("its checksum is wrong");
  }
}

std::vector<const engine_array*> SafetensorsReader::arrays_under(std::string_view prefix) {
  std::vector<const engine_array*> arrays;
  for (const Entry& entry : entries_) {
    if (!entry.name.starts_with(prefix)) continue;
    views_.push_back({sizeof(engine_array), entry.name.c_str() + prefix.size(), entry.dtype,
                      static_cast<uint32_t>(entry.shape.size()), entry.shape.data(), entry.data.data(),
                      entry.data.size()});
    arrays.push_back(&views_.back());
  }
  arrays.push_back(nullptr);
  return arrays;
}

}  // namespace engine
