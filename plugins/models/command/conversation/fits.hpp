#pragma once

#include <engine_sdk/host.hpp>

#include "client.hpp"

namespace command {

/// The fits of a script whose framework has been joined. Its other side is sdk/python/engine_attach/fit.py.
///
///   fit EXPLICIT                 is answered with one of these, after any "load" for it:
///     train N KEEPS                N counts from 1. Unless KEEPS, it saves no state
///     replay N                     it had ended: take the state that it left, and train no more
///     reopen N                     the same, and then train on
///   begun SAVES EPOCHS STEPS     all is loaded, and it is about to train
///   fit_end                      it has left its state, and fit() is about to return
///   leave                        the script has turned to engine_sdk's own calls
///
/// In place of "go", it may be told to "cut" the fit short.
class Fits {
 public:
  Fits(engine_sdk::Host host, Process& process, bool resumes_itself);

  enum class Stage { none, opening, training, closing, closed };
  Stage stage() const { return stage_; }
  bool is_explicit() const { return is_explicit_; }
  bool offers_state() const { return offers_state_ && (stage_ == Stage::training || stage_ == Stage::closing); }
  /// The script is still on its way to where the run's checkpoint stands.
  bool is_replaying() const { return opened_ < resumed_fit_; }

  /// Gives ENGINE_FIT_ENDED if the last fit was left by an exception; the message is then to be heard again.
  std::optional<uint32_t> open(const Message& message, bool has_state_to_load);
  void after_loading() const;
  uint32_t begin(const Message& message);
  uint32_t end();
  void release() { stage_ = Stage::closed; }
  void leave();
  /// A checkpoint could not be made, so no later one can be resumed from.
  void give_up_state() { keeps_ = offers_state_ = false; }

 private:
  engine_sdk::Host host_;
  Process& process_;
  bool resumes_itself_;
  int64_t resumed_fit_;
  int64_t opened_ = 0;
  Stage stage_ = Stage::none;
  bool is_explicit_ = false;
  bool keeps_;
  bool offers_state_ = false;
  bool continues_ = false;  ///< the engine knows this fit from an earlier attempt
};

}  // namespace command
