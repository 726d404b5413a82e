#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../output/output.hpp"
#include "card_link.hpp"

namespace command {

struct Launch {
  std::string program;
  std::vector<std::string> arguments;  ///< from the program's name on
  std::string directory;
  std::map<std::string, std::string> environment;
};

/// The running program: its output, which goes on to the run's log, its channel to the client, and its exit.
class Process {
 public:
  Process(engine_sdk::Host host, Launch launch, Output::OnLine on_line);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Moves whatever is ready, waiting briefly if nothing is.
  void pump();
  /// False if the time runs out first.
  bool pump_until(const std::function<bool()>& is_done, double seconds);
  /// Sends SIGTERM to the program and all that it has started, and waits for them all: a shell dies at once, while its
  /// script saves. False if they had to be killed.
  bool terminate(double seconds);

  bool has_exited() const { return status_.has_value(); }
  bool succeeded() const { return status_ == 0; }
  /// The exception that ended it, if it printed one; how it exited; and its last lines.
  std::string exit_summary() const;

  void send(std::string_view bytes);
  bool has_sent_all() const { return outbox_.empty(); }
  std::optional<std::string> take_message();
  std::optional<std::string> take_bytes(size_t count);
  /// Any process of the program may leave a note, and waits for no answer.
  std::optional<std::string> take_note();
  /// Takes the line under way as it stands, such as a progress bar's.
  void flush_output() { printed_.flush_as_redraw(); }

 private:
  void start_afresh(const Launch& launch);
  void forward_output();
  void write_outbox();

  Pipe output_{Pipe::Flow::from_program};
  Pipe unread_output_{Pipe::Flow::from_program};  ///< of ranks other than the first
  Pipe from_client_{Pipe::Flow::from_program};
  Pipe to_client_{Pipe::Flow::to_program};
  Pipe notes_{Pipe::Flow::from_program};
  std::optional<CardLink> card_;
  pid_t pid_ = 0;
  int exit_ = -1;  ///< becomes readable when the program exits
  std::optional<int> status_;

  Output printed_;
  std::string inbox_;
  std::string unread_notes_;
  std::string outbox_;
  size_t sent_ = 0;
};

}  // namespace command
