#include "data/idx.hpp"

#include <engine_sdk/abi.h>
#include <zlib.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <map>
#include <memory>

#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr size_t chunk_size = size_t{1} << 20U;

class Unzipper {
 public:
  explicit Unzipper(const fs::path& file) : name_(file), stream_(::gzopen(file.c_str(), "rbe"), ::gzclose) {
    if (!stream_) throw UsageError(fmt("cannot read {}: {}.", name_, std::generic_category().message(errno)));
  }

  /// Fewer than `size` bytes only at the end.
  std::string read(size_t size) {
    std::string bytes(size, '\0');
    const int count = ::gzread(stream_.get(), bytes.data(), static_cast<unsigned>(size));
    int code = Z_OK;
    ::gzerror(stream_.get(), &code);
    if (count < 0 || code != Z_OK)
      throw UsageError(fmt("{} is {}. Fetch it again.", name_, code == Z_BUF_ERROR ? "cut short" : "damaged"));
    bytes.resize(static_cast<size_t>(count));
    return bytes;
  }

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, decltype(&::gzclose)> stream_;
};

}  // namespace

ArrayLayout decode_idx(const fs::path& file, const std::function<void(std::string_view)>& sink) {
  struct Type {
    uint32_t dtype;
    size_t size;
  };
  static const std::map<char, Type> types{{0x08, {ENGINE_DTYPE_U8, 1}},  {0x09, {ENGINE_DTYPE_I8, 1}},
                                          {0x0B, {ENGINE_DTYPE_I16, 2}}, {0x0C, {ENGINE_DTYPE_I32, 4}},
                                          {0x0D, {ENGINE_DTYPE_F32, 4}}, {0x0E, {ENGINE_DTYPE_F64, 8}}};
  const auto refuse = [&](const std::string& problem) { return UsageError(fmt("{} {}.", file.string(), problem)); };
  Unzipper input(file);
  const std::string magic = input.read(4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || !types.contains(magic[2]) || magic[3] < 1 || magic[3] > 8) {
    throw refuse("is not an IDX file");
  }
  const Type type = types.at(magic[2]);
  ArrayLayout layout{type.dtype, {}};
  uint64_t total = type.size;
  for (char axis = 0; axis < magic[3]; ++axis) {
    const std::string extent = input.read(4);
    if (extent.size() < 4) throw refuse("is cut short in its header");
    layout.shape.push_back(boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(extent.data())));
    if (__builtin_mul_overflow(total, layout.shape.back(), &total))
      throw refuse("has an impossible size in its header");
  }
  if (total == 0) throw refuse("is empty");

  for (uint64_t done = 0; done < total;) {
    const size_t wanted = std::min<uint64_t>(total - done, chunk_size);
    std::string bytes = input.read(wanted);
    done += bytes.size();
    if (bytes.size() < wanted)
      throw refuse(fmt("is cut short: its header promises {} bytes of data, and it has {}", total, done));
    for (size_t at = 0; type.size > 1 && at < bytes.size(); at += type.size)
      std::reverse(&bytes[at], &bytes[at + type.size]);
    sink(bytes);
  }
  if (!input.read(1).empty()) throw refuse(fmt("has more than the {} bytes of data that its header promises", total));
  return layout;
}

std::string read_unzipped(const fs::path& file) {
  Unzipper input(file);
  std::string bytes;
  for (std::string chunk; !(chunk = input.read(chunk_size)).empty();) bytes += chunk;
  return bytes;
}

std::optional<fs::path> find_idx(const fs::path& folder, std::string_view name) {
  std::optional<fs::path> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    std::string candidate = lowercase(entry.path().filename().string());
    if (candidate.ends_with(".gz")) candidate.resize(candidate.size() - 3);
    std::ranges::replace(candidate, '.', '-');
    if (candidate == name && entry.is_regular_file(ignored) && (!found || entry.path() < *found)) found = entry.path();
  }
  return found;
}

}  // namespace engine
