#pragma once

#include <engine_sdk/state.hpp>

#include "process.hpp"

// The conversation with engine_sdk, the Python client; its other side is sdk/python/engine_sdk/_channel.py. Both
// are installed together. A message is a line of words, of which the last may hold spaces.
//
// The program tells:                   It then stands still after one of these:
//   metric VALUE NAME                    ready SAVES EPOCHS    its loop begins; EPOCHS is 0 if it has no opinion
//   sample VALUE NAME  (to average)      step, epoch, finish   a batch, an epoch or its loop is over
//                                        idle                  a validation batch is over
//                                        report [in-batch|late]  its metrics are complete; late ones are the last
//                                        epoch's
// Standing still, it obeys:
//   set VALUE KEY
//   save PART                            answered with arrays, then "done"
//   load PART, arrays, "done"            answered with "done"
//   go EPOCH BATCH, or stop OUTCOME      it moves again
//
// An array is "array DTYPE BYTES RANK EXTENT... NAME", then its bytes. The program may save "file NAME PATH" instead,
// and then keeps that file until it hears "taken".
namespace command {

struct Message {
  std::string verb;
  std::string rest;
};

struct NamedNumber {
  std::string name;
  double value = 0;
};

std::optional<Message> take_message(Process& process);
/// Throws if the program exits first.
Message await_message(Process& process);
NamedNumber named_number(const Message& message);

/// Both need the program to be standing still.
void pull_state(Process& process, uint32_t part, const engine_sdk::Writer& writer);
void push_state(Process& process, uint32_t part, const std::vector<const engine_array*>& arrays);

/// The error for a program that has exited when it should not have.
[[noreturn]] void throw_exit(const Process& process);

}  // namespace command
