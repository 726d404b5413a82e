#include "slurm/srun.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "launch/adopted_worker.hpp"
#include "os/files.hpp"

namespace engine::slurm {
namespace {

constexpr Seconds look_period{0.5};

}  // namespace

ProcessRecord Srun::start(Children& children, const std::vector<std::string>& arguments, const Environment& environment,
                          std::function<void(int)> on_exit) {
  make_directories(stem_.parent_path());
  for (const char* extension : {".in", ".out"}) {
    if (::mkfifo(stream(extension).c_str(), 0600) != 0) throw_errno("cannot make " + stream(extension).string());
  }
  open_streams();
  // With both ends of each, it sees neither an end to its input nor SIGPIPE when a supervisor dies.
  const Fd input = open_file(stream(".in"), O_RDWR);
  const Fd output = open_file(stream(".out"), O_RDWR);
  const Fd errors = open_file(stream(".err"), O_WRONLY | O_CREAT | O_APPEND, 0600);
  const int pid = spawn(
      {.arguments = arguments, .environment = environment, .descriptors = {input.get(), output.get(), errors.get()}});
  children.watch(pid, std::move(on_exit));
  return process_ = {pid, process_birth(pid)};
}

void Srun::adopt(const ProcessRecord& process, std::function<void(int)> on_exit) {
  process_ = process;
  if (is_alive(process_) && fs::exists(stream(".out"))) open_streams();
  next_look_.set(Seconds(0), [this, then = std::move(on_exit)] { look(then); });
}

void Srun::open_streams() {
  input_ = std::make_unique<Channel>(loop_, open_file(stream(".in"), O_RDWR));
  output_ = std::make_unique<Channel>(loop_, open_file(stream(".out"), O_RDWR));
}

void Srun::look(const std::function<void(int)>& on_exit) {
  if (is_alive(process_)) {
    next_look_.set(look_period, [this, on_exit] { look(on_exit); });
  } else {
    on_exit(was_killed_ ? W_EXITCODE(0, SIGKILL) : W_EXITCODE(1, 0));
  }
}

void Srun::send(std::string_view bytes) const {
  if (input_) input_->send(bytes);
}

Task<bool> Srun::receive(std::string& buffer) {
  if (!output_) co_return false;
  co_return co_await output_->receive(buffer);
}

void Srun::drain(std::string& buffer) const {
  if (output_) output_->drain(buffer);
}

void Srun::signal(int number) {
  was_killed_ = was_killed_ || number == SIGKILL;
  if (is_alive(process_)) ::kill(process_.pid, number);
}

std::string Srun::close() {
  input_.reset();
  output_.reset();
  std::string printed = try_read_file(stream(".err")).value_or("");
  for (const char* extension : {".in", ".out", ".err"}) ::unlink(stream(extension).c_str());
  return printed;
}

}  // namespace engine::slurm
