#include "experiment/encoding.hpp"

#include <boost/locale/encoding_utf.hpp>

namespace engine {

std::string as_utf8(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return bytes.substr(3);
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  if (!little_endian && !bytes.starts_with("\xFE\xFF")) return bytes;
  std::u16string units;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    const unsigned low = static_cast<unsigned char>(bytes[at + (little_endian ? 0 : 1)]);
    const unsigned high = static_cast<unsigned char>(bytes[at + (little_endian ? 1 : 0)]);
    units.push_back(static_cast<char16_t>((high << 8U) | low));
  }
  try {
    return boost::locale::conv::utf_to_utf<char>(units, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    return bytes;  // The parser then refuses it, with a line.
  }
}

}  // namespace engine
