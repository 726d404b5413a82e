#include "worker/fit/checkpointer.hpp"

#include <fcntl.h>

#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr const char* weights_prefix = "weights/";
constexpr const char* training_prefix = "training/";
constexpr const char* loop_array = "engine/loop";
constexpr const char* best_tag = "engine/best";
// The one before the newest is kept in case the newest is damaged.
constexpr size_t kept_while_running = 2;

}  // namespace

Fd lock_folder(const fs::path& directory, const std::string& token) {
  if (try_read_file(directory / folder::lock) != token) {
    throw std::runtime_error(fmt("its folder {} has been deleted or replaced.", directory.string()));
  }
  Fd file = open_file(directory / folder::lock, O_RDWR);
  if (!try_lock(file)) {
    Host::log("Waiting for the run's last worker to leave.");
    lock(file);
  }
  remove_partial_files(directory);
  return file;
}

Checkpointer::Checkpointer(const wire::Job& job, Host& host, Model& model, Chain& chain, LoopState& state)
    : directory_(job.run_dir),
      attempt_(job.attempt),
      host_(host),
      model_(model),
      chain_(chain),
      state_(state),
      lock_(lock_folder(directory_, job.token)),
      checkpoints_(directory_ / folder::checkpoints) {}

std::unique_ptr<SafetensorsReader> Checkpointer::open_checkpoint() {
  auto checkpoint = checkpoints_.open_newest([&](const std::string& problem) {
    host_.record_event("warning", problem + ". Trying the checkpoint before it.");
  });
  if (!checkpoint) return nullptr;
  // Every checkpoint so far is of version 1. A later version's migration goes here, before the state is decoded.
  const engine_array* loop = checkpoint->arrays_under(loop_array).front();
  if (loop == nullptr) throw std::runtime_error("its checkpoint does not say where the run stood.");
  decode(parse_json({static_cast<const char*>(loop->data), loop->bytes}), state_);
  return checkpoint;
}

void Checkpointer::load(SafetensorsReader& checkpoint) {
  model_.load(ENGINE_STATE_WEIGHTS, checkpoint, weights_prefix);
  model_.load(ENGINE_STATE_TRAINING, checkpoint, training_prefix);
  chain_.load(checkpoint);
  forget_lost_snapshots(true);
}

void Checkpointer::forget_lost_snapshots(bool thorough) {
  std::map<std::string, std::string> problems;
  for (const auto& [tag, snapshot] : state_.snapshots) {
    if (!problems.contains(snapshot.file))
      problems[snapshot.file] = checkpoints_.problem_with(snapshot.file, thorough ? snapshot.checksum : std::nullopt);
  }
  std::erase_if(state_.snapshots, [&](const auto& entry) {
    const auto& [tag, snapshot] = entry;
    const std::string& problem = problems.at(snapshot.file);
    if (problem.empty()) return false;
    host_.record_event(
        "warning", fmt("{}. The weights of epoch {}, kept as {}, cannot be restored.", problem, snapshot.epoch, tag));
    return true;
  });
}

void Checkpointer::link_best() {
  if (const auto best = state_.snapshots.find(best_tag); best != state_.snapshots.end()) {
    link_atomically(checkpoints_.path_of(best->second.file), directory_ / folder::best);
  }
}

void Checkpointer::checkpoint(size_t keep) {
  forget_lost_snapshots(false);
  checkpoints_.write(attempt_, state_.snapshot_files(), [&](SafetensorsWriter& file) {
    model_.save(ENGINE_STATE_WEIGHTS, file, weights_prefix);
    model_.save(ENGINE_STATE_TRAINING, file, training_prefix);
    chain_.save(file);
    const std::string loop = dump_json(encode(state_));
    const int64_t length = std::ssize(loop);
    file.add(loop_array, {sizeof(engine_array), loop_array, ENGINE_DTYPE_U8, 1, &length, loop.data(), loop.size()});
  });
  checkpoints_.prune(keep, state_.snapshot_files());
}

void Checkpointer::snapshot(const std::string& tag) {
  forget_lost_snapshots(false);
  if (!has_current_snapshot()) {
    const std::string file = fmt("snapshot-{}-{}.safetensors", attempt_, ++snapshots_written_);
    current_ = {.file = file, .checksum = write_weights(checkpoints_.path_of(file))};
  }
  current_.epoch = state_.weights_epoch;
  state_.snapshots[tag] = current_;
  checkpoints_.prune(kept_while_running, state_.snapshot_files());
}

bool Checkpointer::restore(const std::string& tag) {
  forget_lost_snapshots(false);
  const auto found = state_.snapshots.find(tag);
  if (found == state_.snapshots.end()) return false;
  SafetensorsReader file(checkpoints_.path_of(found->second.file));
  model_.load(ENGINE_STATE_WEIGHTS, file, "");
  current_ = found->second;
  state_.weights_epoch = found->second.epoch;
  has_restored_ = true;
  return true;
}

void Checkpointer::keep_as_best() {
  snapshot(best_tag);
  link_best();
}

void Checkpointer::forget_snapshots_of(const std::vector<std::string>& callbacks) {
  for (const std::string& name : callbacks)
    std::erase_if(state_.snapshots,
                  [&](const auto& entry) { return entry.first.starts_with(fmt("callbacks/{}/", name)); });
  has_restored_ = false;
  weights_changed();
}

void Checkpointer::save_weights(const fs::path& path) {
  forget_lost_snapshots(false);
  if (has_current_snapshot()) {
    make_directories(path.parent_path());
    link_atomically(checkpoints_.path_of(current_.file), path);
  } else {
    write_weights(path);
  }
}

uint32_t Checkpointer::write_weights(const fs::path& path) {
  make_directories(path.parent_path());
  SafetensorsWriter file(path);
  model_.save(ENGINE_STATE_WEIGHTS, file, "");
  file.commit({{"format", "pt"}}, false);
  return file.checksum();
}

}  // namespace engine
