#pragma once

#include "launch/children.hpp"
#include "loop/channel.hpp"
#include "run/record.hpp"

namespace engine::slurm {

/// An srun process. Its streams are named pipes and a file, so it outlives a supervisor and the next can take it over.
class Srun {
 public:
  /// The streams' names begin with `stem`.
  Srun(Loop& loop, fs::path stem) : loop_(loop), stem_(std::move(stem)), next_look_(loop) {}

  /// `on_exit` comes once, with its status from wait.
  ProcessRecord start(Children& children, const std::vector<std::string>& arguments, const Environment& environment,
                      std::function<void(int)> on_exit);
  /// It may be gone already. Its status cannot be had, so that is 1 unless it was killed from here.
  void adopt(const ProcessRecord& process, std::function<void(int)> on_exit);

  void send(std::string_view bytes) const;
  Task<bool> receive(std::string& buffer);
  void drain(std::string& buffer) const;
  void signal(int number);

  /// Once it has exited. Removes its streams, and gives what it printed.
  std::string close();

 private:
  void open_streams();
  void look(const std::function<void(int)>& on_exit);
  fs::path stream(const char* extension) const { return stem_.string() + extension; }

  Loop& loop_;
  fs::path stem_;
  ProcessRecord process_;
  std::unique_ptr<Channel> input_;
  std::unique_ptr<Channel> output_;
  Alarm next_look_;
  bool was_killed_ = false;
};

}  // namespace engine::slurm
