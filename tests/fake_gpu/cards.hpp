#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

// Simulated cards, shared by the fake driver, the model that uses them and the tests. They are files in
// $ENGINE_HOME/cards: `sizes`, `mode`, N.mode for one card, and N/PID with the bytes that a process holds on card N and
// the percentage of the time for which it would keep the card busy.
namespace fake_gpu {

namespace fs = std::filesystem;

inline constexpr uint64_t context_size = uint64_t{300} << 20U;
inline constexpr std::string_view uuid_prefix = "GPU-fake-";

struct Holder {
  uint64_t bytes = 0;
  unsigned busy = 0;
};

class Cards {
 public:
  explicit Cards(const fs::path& home) : folder_(home / "cards") {}
  static Cards of_this_process() {
    const char* home = std::getenv("ENGINE_HOME");
    return Cards(home != nullptr ? home : "");
  }

  const fs::path& folder() const { return folder_; }

  std::vector<uint64_t> sizes() const {
    std::vector<uint64_t> sizes;
    std::ifstream file(folder_ / "sizes");
    for (uint64_t size = 0; file >> size;) sizes.push_back(size);
    return sizes;
  }

  /// How the driver reports processes: "true", "foreign_ids", "zero_sizes" or "driver_535". Or what a card is: "mig",
  /// "exclusive", "prohibited", "unified" or "broken". Or "mismatch", for a driver that does not start.
  std::string mode(size_t card = 0) const {
    std::string mode;
    if (!(std::ifstream(folder_ / (std::to_string(card) + ".mode")) >> mode)) std::ifstream(folder_ / "mode") >> mode;
    return mode;
  }

  /// A process's memory goes back when it ends.
  std::map<int, Holder> holders(size_t card) const {
    std::map<int, Holder> holders;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder_ / std::to_string(card), ignored)) {
      const int pid = std::stoi(entry.path().filename());
      Holder holder;
      std::ifstream(entry.path()) >> holder.bytes >> holder.busy;
      if ((::kill(pid, 0) == 0 || errno == EPERM) && holder.bytes > 0) holders[pid] = holder;
    }
    return holders;
  }

  Holder total(size_t card) const {
    Holder total;
    for (const auto& [pid, holder] : holders(card)) total = {total.bytes + holder.bytes, total.busy + holder.busy};
    return total;
  }
  uint64_t used(size_t card) const { return total(card).bytes; }

  void hold(size_t card, int pid, uint64_t bytes, unsigned busy = 0) const {
    const fs::path beside = folder_ / ("new-" + std::to_string(pid));
    fs::create_directories(folder_ / std::to_string(card));
    std::ofstream(beside) << bytes << ' ' << busy;
    fs::rename(beside, folder_ / std::to_string(card) / std::to_string(pid));
  }

  /// For this process, as CUDA would. Gives its error, or null.
  const char* take(size_t card, uint64_t bytes, unsigned busy = 0) const {
    const int lock = ::open((folder_ / "sizes").c_str(), O_RDONLY | O_CLOEXEC);
    ::flock(lock, LOCK_EX);
    const char* error = refusal(card, bytes);
    if (error == nullptr) hold(card, ::getpid(), bytes, busy);
    ::close(lock);
    return error;
  }

 private:
  const char* refusal(size_t card, uint64_t bytes) const {
    auto others = holders(card);
    others.erase(::getpid());
    if (mode(card) == "broken") return "CUDA error: uncorrectable ECC error encountered";
    if (mode(card) == "prohibited" || (mode(card) == "exclusive" && !others.empty()))
      return "CUDA error: CUDA-capable device(s) is/are busy or unavailable";
    for (const auto& [pid, holder] : others) bytes += holder.bytes;
    return bytes > sizes().at(card) ? "CUDA error: out of memory" : nullptr;
  }

  fs::path folder_;
};

}  // namespace fake_gpu
