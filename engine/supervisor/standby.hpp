#pragma once

#include "home/home.hpp"
#include "launch/children.hpp"

namespace engine {

/// The supervisor's end of a small process that waits for it to die, and then starts the next.
class Standby {
 public:
  /// Only under the supervisor's lock.
  Standby(Loop& loop, Children& children, Home home);

  /// The last supervisor did not end in good order, and its standby saw that. After a reboot, or if every process of
  /// the engine was killed, none has.
  bool follows_a_crash() const { return follows_a_crash_; }
  /// No supervisor is to follow this one.
  void dismiss() { tell('q'); }
  /// One is, of the installation as it now is, and this one's end is no crash.
  void hand_over() { tell('u'); }

 private:
  void start();
  void tell(char word);

  Children& children_;
  Home home_;
  Fd crash_note_;
  Fd pipe_;
  bool follows_a_crash_ = false;
  bool has_been_told_ = false;
  Alarm restart_;
};

/// `engine serve --standby`.
void stand_by();

}  // namespace engine
