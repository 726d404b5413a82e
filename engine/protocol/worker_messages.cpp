#include "protocol/worker_messages.hpp"

#include "protocol/frame.hpp"
#include "protocol/node_messages.hpp"

namespace engine::wire {

int64_t* serial_of(FromWorker& message) {
  return std::visit(
      [](auto& typed) -> int64_t* {
        if constexpr (requires { typed.serial; }) return &typed.serial;
        return nullptr;
      },
      message);
}

std::string to_frame(const ToWorker& message) { return frame::of(message); }
std::string to_frame(const FromWorker& message) { return frame::of(message); }
std::string to_frame(const ToNode& message) { return frame::of(message); }
std::string to_frame(const FromNode& message) { return frame::of(message); }

bool take_frame(std::string& buffer, ToWorker& message) { return frame::take_known(buffer, message); }
bool take_frame(std::string& buffer, FromWorker& message) { return frame::take(buffer, message); }
bool take_frame(std::string& buffer, ToNode& message) { return frame::take_known(buffer, message); }
bool take_frame(std::string& buffer, FromNode& message) { return frame::take(buffer, message); }

}  // namespace engine::wire
