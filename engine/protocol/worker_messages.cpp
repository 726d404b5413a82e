#include "protocol/worker_messages.hpp"

#include <boost/endian/conversion.hpp>

#include "text/codec.hpp"

// A frame is a little-endian 32-bit length, then that much JSON.

namespace engine::wire {
namespace {

constexpr size_t header_size = 4;
constexpr size_t largest_frame = size_t{256} << 20U;

std::string frame(const json::value& message) {
  std::string bytes = std::string(header_size, '\0') + dump_json(message);
  boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(bytes.data()),
                                  static_cast<uint32_t>(bytes.size() - header_size));
  return bytes;
}

template <class Message>
bool take(std::string& buffer, Message& message) {
  if (buffer.size() < header_size) return false;
  const size_t size = boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(buffer.data()));
  if (size > largest_frame) throw std::runtime_error("a message is over 256 MiB");
  if (buffer.size() < header_size + size) return false;
  decode(parse_json(std::string_view(buffer).substr(header_size, size)), message);
  buffer.erase(0, header_size + size);
  return true;
}

}  // namespace

std::string to_frame(const ToWorker& message) { return frame(encode(message)); }
std::string to_frame(const FromWorker& message) { return frame(encode(message)); }
bool take_frame(std::string& buffer, ToWorker& message) { return take(buffer, message); }
bool take_frame(std::string& buffer, FromWorker& message) { return take(buffer, message); }

}  // namespace engine::wire
