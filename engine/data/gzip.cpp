#include "data/gzip.hpp"

#include <zlib.h>

#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {

Unzipper::Unzipper(const fs::path& file) : name_(file), stream_(::gzopen(file.c_str(), "rbe"), ::gzclose) {
  if (!stream_) throw UsageError(fmt("cannot read {}: {}.", name_, std::generic_category().message(errno)));
}

std::string Unzipper::read(size_t size) {
  std::string bytes(size, '\0');
  const int count = ::gzread(stream_.get(), bytes.data(), static_cast<unsigned>(size));
  int code = Z_OK;
  ::gzerror(stream_.get(), &code);
  if (count < 0 || code != Z_OK)
    throw UsageError(fmt("{} is {}. Fetch it again.", name_, code == Z_BUF_ERROR ? "cut short" : "damaged"));
  bytes.resize(static_cast<size_t>(count));
  return bytes;
}

void Unzipper::read_rest(const std::function<void(std::string_view)>& sink) {
  constexpr size_t chunk_size = size_t{1} << 20U;
  for (std::string chunk = read(chunk_size); !chunk.empty(); chunk = read(chunk_size)) sink(chunk);
}

}  // namespace engine
