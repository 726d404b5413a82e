#include "worker/failure.hpp"

#include "data/error.hpp"
#include "os/files.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

/// A network disk that fails to answer once is no proof.
bool has_lost_its_folder(const wire::Job& job) {
  if (job.run_dir.empty()) return false;
  const fs::path file = fs::path(job.run_dir) / folder::lock;
  const auto token = try_read_file(file);
  std::error_code error;
  return token ? !token->empty() && *token != job.token : !fs::exists(file, error) && !error;
}

std::string lost_folder(const wire::Job& job) {
  return fmt("its folder {} has been deleted, moved or replaced. Put it back to resume, or run the experiment again.",
             job.run_dir);
}

/// By its text, which is all that comes back from a plugin or a script.
bool mentions(const std::string& message, int error) {
  return message.find(std::generic_category().message(error)) != std::string::npos;
}

}  // namespace

void require_folder(const wire::Job& job) {
  if (has_lost_its_folder(job)) throw std::runtime_error(lost_folder(job));
}

void finish_message(wire::Ended& ended, const wire::Job& job) {
  ended.reason = ended.reason.substr(0, longest_word);
  ended.key_path = ended.key_path.substr(0, longest_message);
  // Room for the engine's own lists, such as that of weights which do not fit.
  ended.message = ended.message.substr(0, 4 * longest_message);
  if (ended.reason != "error" || job.run_dir.empty() || job.standalone || job.is_probe) return;
  const std::string& message = ended.message;
  const bool is_full = mentions(message, ENOSPC) || mentions(message, EDQUOT);
  const bool is_closed =
      mentions(message, EROFS) || (mentions(message, EACCES) && message.find(job.run_dir) != std::string::npos);
  if (has_lost_its_folder(job)) {
    ended.message = lost_folder(job);
  } else if (is_full || is_closed) {
    ended.message +=
        fmt("{} Once {}, `engine resume {}` goes on from what it last saved.", message.ends_with('.') ? "" : ".",
            is_full ? "there is room" : "that can be written", label(job.run));
  }
}

wire::Ended ending_for_exception() {
  wire::Ended ended{.outcome = wire::Outcome::fail, .reason = "error"};
  try {
    throw;
  } catch (const PluginFailure& failure) {
    ended.message = failure.what();
    ended.key_path = failure.key_path;
    if (failure.status == ENGINE_INVALID) ended.reason = "invalid";
    if (failure.status == ENGINE_OUT_OF_MEMORY) ended.shortage = failure.shortage;
    if (ended.shortage && ended.message.find("DefaultCPUAllocator") != std::string::npos)
      ended.shortage = {.on_host = true};
  } catch (const DataError& error) {
    ended = {wire::Outcome::fail, "invalid", error.what(), error.key_path};
  } catch (const DataChanged& error) {
    ended = {wire::Outcome::fail, "input_changed", error.what()};
  } catch (const UsageError& error) {
    ended.reason = "invalid";
    ended.message = error.what();
  } catch (const std::bad_alloc&) {
    ended.message = "the system refused to allocate memory";
    ended.shortage = wire::Shortage{.on_host = true};
  } catch (const std::exception& error) {
    ended.message = error.what();
  } catch (...) {
    ended.message = "a plugin let an exception cross the ABI";
  }
  if (ended.shortage) ended.reason = "out_of_memory";
  return ended;
}

}  // namespace engine
