#pragma once

#include <unistd.h>

#include "fake_gpu/cards.hpp"
#include "run/units.hpp"
#include "support/experiments.hpp"

namespace engine::test {

inline constexpr double gib = 1 << 30;

/// The real supervisor, over the fake driver.
class Machine : public Sandbox {
 public:
  explicit Machine(const std::vector<uint64_t>& gibibytes, const std::string& mode = "true",
                   const std::string& config = "")
      : Sandbox(config) {
    std::string sizes;
    for (const uint64_t size : gibibytes) sizes += fmt("{}\n", size << 30U);
    write(cards().folder() / "sizes", sizes);
    write(cards().folder() / "mode", mode);
    environment["LD_LIBRARY_PATH"] = build_directory() / "tests" / "fake_driver";
    environment["PYTHONPATH"] = source_directory() / "tests" / "fake_gpu" / "python";
    environment["PYTHONDONTWRITEBYTECODE"] = "1";
    environment["GATES"] = dir();
    environment.erase("CUDA_VISIBLE_DEVICES");
  }

  fake_gpu::Cards cards() const { return fake_gpu::Cards(home()); }
  void outside_program_takes(size_t card, double gibibytes) const {
    cards().hold(card, ::getpid(), static_cast<uint64_t>(gibibytes * gib));
  }

  void submit_copies(int copies, const std::string& toml) const {
    Words words(static_cast<size_t>(copies), write("copy.toml", toml));
    words.insert(words.begin(), {"run", "--detach"});
    json(words);
  }

  /// Waits until that many are running and measured, and the rest have been told that there is no room.
  void once_packed(size_t running) const {
    eventually(fmt("{} are running", running), [&] {
      const auto runs = json({"ls"}).items();
      const auto is_settled = [](const Json& run) {
        return run["state"] == "running" ? !run["memory"]["host"]["measured"].is_null()
                                         : contains(run["message"].text(), "It needs");
      };
      return std::ranges::all_of(runs, is_settled) && json({"ls", "--state", "running"}).size() >= running;
    });
    CHECK(json({"ls", "--state", "running"}).size() == running);
  }

  Json gpu(size_t index) const { return json({"devices"}).at(index + 1); }
};

inline std::string gpu_user(const std::string& keys, const std::string& plugin = "gpu_user") {
  return fmt("[model]\nplugin = '{}'\n{}\n", plugin, keys);
}

}  // namespace engine::test
