#pragma once

#include <boost/endian/conversion.hpp>

#include "text/codec.hpp"

// A frame is a little-endian 32-bit length, then that much JSON.
namespace engine::wire::frame {

inline constexpr size_t header_size = 4;
inline constexpr size_t largest = size_t{256} << 20U;

template <class Message>
std::string of(const Message& message) {
  std::string bytes = std::string(header_size, '\0') + dump_json(encode(message));
  boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(bytes.data()),
                                  static_cast<uint32_t>(bytes.size() - header_size));
  return bytes;
}

template <class Message>
bool take(std::string& buffer, Message& message) {
  if (buffer.size() < header_size) return false;
  const size_t size = boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(buffer.data()));
  if (size > largest) throw std::runtime_error("a message is over 256 MiB");
  if (buffer.size() < header_size + size) return false;
  const json::value body = parse_json(std::string_view(buffer).substr(header_size, size));
  buffer.erase(0, header_size + size);
  decode(body, message);
  return true;
}

/// The same, for the end that may be older than the other.
template <class Message>
bool take_known(std::string& buffer, Message& message) {
  for (;;) {
    try {
      return take(buffer, message);
    } catch (const codec::UnknownAlternative&) {
      continue;
    }
  }
}

}  // namespace engine::wire::frame
