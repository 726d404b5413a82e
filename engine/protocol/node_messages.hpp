#pragma once

#include "protocol/worker_messages.hpp"

// What the supervisor and a worker's node agent on another machine say to each other, around the worker's own messages.
namespace engine::wire {

/// Comes before the node agent's first frame. A site's prolog may have printed anything before it.
inline constexpr std::string_view node_greeting =
    "\x01"
    "engine-node-stream"
    "\x01";

/// The answer to Arrived.
struct Begin {
  static constexpr const char* tag = "begin";
  Job job;  ///< its environment only adds to the node's
  std::string library_path;
  Seconds lease{};
};
BOOST_DESCRIBE_STRUCT(Begin, (), (job, library_path, lease))

/// Answers a Pulse. The lease runs from the pulse, so a renewal that was held up on the way gives no more time.
struct Renew {
  static constexpr const char* tag = "renew";
  Seconds sent_at{};
};
BOOST_DESCRIBE_STRUCT(Renew, (), (sent_at))

struct Kill {
  static constexpr const char* tag = "kill";
};
BOOST_DESCRIBE_STRUCT(Kill, (), ())

struct ForWorker {
  static constexpr const char* tag = "worker";
  ToWorker message;
};
BOOST_DESCRIBE_STRUCT(ForWorker, (), (message))

/// From a supervisor that adopts the job, and may have come in at the middle of a frame. The node agent begins again:
/// its greeting with `mark` after it, Arrived, and whatever it has said of the worker's end.
struct Reconnect {
  static constexpr const char* tag = "reconnect";
  std::string mark;
};
BOOST_DESCRIBE_STRUCT(Reconnect, (), (mark))

using ToNode = std::variant<Begin, Renew, Kill, ForWorker, Reconnect>;

struct Arrived {
  static constexpr const char* tag = "arrived";
  std::string job;
  std::string node;
  std::vector<std::string> cards;  ///< as CUDA_VISIBLE_DEVICES lists them
  Bytes card_memory;               ///< of the smallest; 0 if the driver does not say
  bool has_begun = false;
};
BOOST_DESCRIBE_STRUCT(Arrived, (), (job, node, cards, card_memory, has_begun))

/// Sent regularly, just before the worker's Measured, and just before Left.
struct Pulse {
  static constexpr const char* tag = "pulse";
  Seconds sent_at{};  ///< by the node's own clock
  Bytes resident_peak;
  Bytes private_memory;
  std::optional<Bytes> on_card;
};
BOOST_DESCRIBE_STRUCT(Pulse, (), (sent_at, resident_peak, private_memory, on_card))

/// The job has been sent SIGTERM.
struct Terminating {
  static constexpr const char* tag = "terminating";
};
BOOST_DESCRIBE_STRUCT(Terminating, (), ())

/// The worker and its descendants are gone.
struct Left {
  static constexpr const char* tag = "left";
  int status = 0;
  bool lease_ran_out = false;
};
BOOST_DESCRIBE_STRUCT(Left, (), (status, lease_ran_out))

struct OfWorker {
  static constexpr const char* tag = "worker";
  FromWorker message;
};
BOOST_DESCRIBE_STRUCT(OfWorker, (), (message))

using FromNode = std::variant<Arrived, Pulse, Terminating, Left, OfWorker>;

std::string to_frame(const ToNode& message);
std::string to_frame(const FromNode& message);
bool take_frame(std::string& buffer, ToNode& message);
bool take_frame(std::string& buffer, FromNode& message);

/// A worker whose lease has run out has as long again to save. After this it is dead, wherever it is.
inline Seconds lifetime_unheard(Seconds lease) { return 2 * lease; }

}  // namespace engine::wire
