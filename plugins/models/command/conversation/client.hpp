#pragma once

#include <engine_sdk/state.hpp>

#include "../process/process.hpp"

// The conversation with engine_sdk, the Python client; its other side is sdk/python/engine_sdk/_session.py. Both
// are installed together. A message is a line of words, of which the last may hold spaces.
//
// The program tells:                       It then stands still after one of these:
//   metric VALUE NAME                        ready SAVES EPOCHS  its loop begins; EPOCHS is 0 if it has no opinion
//   sample VALUE NAME  (to average)          step [last]         a batch is over, and perhaps its epoch
//   trace STEP, <tab>VALUE NAME ...          epoch, finish       an epoch, or its loop, is over
//   rate VALUE                               idle                a validation batch is over
//   attached PID RANKS ABILITIES WHAT        report [in-batch|late]  its metrics are complete; late: the last epoch's
//   exiting                                  logged [in-batch]   it has left a "log" note
//                                            tick HANDLES_SIGTERM [new-model]  an unedited loop's optimizer has stepped
//                                            fit, begun, fit_end: see fits.hpp
// Standing still, it obeys:
//   set VALUE KEY
//   save PART                                answered with arrays, then "done"
//   load PART, arrays, "done"                answered with "done"
//   go EPOCH BATCH STEP, or stop OUTCOME     it moves again
//   detach                                   and says no more
//
// An array is "array DTYPE BYTES RANK EXTENT... NAME", then its bytes. The program may save "file NAME PATH" instead,
// and then keeps that file until it hears "taken".
//
// Notes come through a pipe of their own, from any process, and are not answered:
//   log, tracked             as trace, from run.log and from a tracker
//   validated                as tracked, while gradients were off: perhaps one batch's
//   summary, scored VALUE NAME   final figures, from run.summary and from a framework after its fit
//   source [sdk]             metrics may come by other ways than its output
//   settings JSON, warning TEXT, and those of arrivals.hpp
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
std::optional<Message> take_note(Process& process);
/// Throws if the program exits first.
Message await_message(Process& process);
NamedNumber named_number(const Message& message);

/// Both need the program to be standing still. The first gives why an unedited script could not save, or "".
std::string pull_state(Process& process, uint32_t part, const engine_sdk::Writer& writer);
void push_state(Process& process, uint32_t part, const std::vector<const engine_array*>& arrays);

/// The error for a program that has exited when it should not have.
[[noreturn]] void throw_exit(const Process& process);

}  // namespace command
