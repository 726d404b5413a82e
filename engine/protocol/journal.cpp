#include "protocol/journal.hpp"

#include <fcntl.h>

namespace engine::wire {
namespace {

bool take_sound_frame(std::string& buffer, FromWorker& message, bool& is_damaged) {
  try {
    return take_frame(buffer, message);
  } catch (const std::exception&) {
    is_damaged = true;
    return false;
  }
}

}  // namespace

bool read_journal(const fs::path& file, int64_t heard, const std::function<void(FromWorker&&)>& take) {
  const Fd journal(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  bool is_damaged = false;
  for (std::string buffer; journal && !is_damaged && read_some(journal.get(), buffer);) {
    for (FromWorker message; take_sound_frame(buffer, message, is_damaged);) {
      const int64_t* serial = serial_of(message);
      if (serial == nullptr || *serial > heard) take(std::exchange(message, {}));
    }
  }
  return static_cast<bool>(journal);
}

}  // namespace engine::wire
