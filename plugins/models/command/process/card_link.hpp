#pragma once

#include <sys/types.h>

#include <array>
#include <map>

#include "../program_services.hpp"
#include "pipe.hpp"

namespace command {

/// Stands between the engine and the processes of a program that use its GPUs. Their side is
/// sdk/python/engine_attach/card.py. They write lines to a pipe:
///   asks_first, asks, holds PID HELD PEAK CAP
/// and read the engine's answer from a file, as two 64-bit numbers: whether they may use the cards, and their cap.
class CardLink {
 public:
  explicit CardLink(engine_sdk::Host host);
  CardLink(const CardLink&) = delete;
  CardLink& operator=(const CardLink&) = delete;
  ~CardLink();

  std::string address() const;
  void exchange();

 private:
  struct Allocator {
    uint64_t held = 0;
    uint64_t peak = 0;
    uint64_t cap = 0;
  };

  void hear(const std::string& line);
  void add_up_allocators();

  engine_sdk::Host host_;
  Pipe from_program_{Pipe::Flow::from_program};
  int answer_;
  std::string unread_;
  std::map<pid_t, Allocator> allocators_;
  engine_program_card card_{.struct_size = sizeof(engine_program_card)};
  std::array<uint64_t, 2> answered_{};
};

}  // namespace command
