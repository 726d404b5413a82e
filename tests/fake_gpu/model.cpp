// A model that takes simulated memory on the cards of cards.hpp. Built a second time, with UNCOUNTED, it has no
// allocator that counts or obeys a limit, as a script has none.
#include <engine_sdk/model.hpp>
#include <engine_sdk/out_of_memory.hpp>
#include <sstream>
#include <thread>

#include "cards.hpp"

namespace {

using namespace engine_sdk;

class GpuUser {
 public:
  static Params sections() {
    return {param::table(
        "model", "",
        {param::size("takes", "On each card, the context included").required(),
         param::duration("after", "How long it waits before taking it").or_else("'0s'"),
         param::size("then_takes", "The same, once the file `when` is there"), param::path("when", "").memory_neutral(),
         param::path("until", "It goes on until this file is there").memory_neutral()})};
  }

  static uint64_t flags() { return ENGINE_MODEL_USES_CUDA | ENGINE_MODEL_REPLICATES; }

  explicit GpuUser(Host host) : host_(host), settings_(host.experiment()["model"]) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    std::printf("sees [%s]\n", visible);
    std::istringstream list(visible);
    for (std::string uuid; std::getline(list, uuid, ',');)
      cards_.push_back(std::stoul(uuid.substr(fake_gpu::uuid_prefix.size())));
    take(fake_gpu::context_size);
  }

  static Plan plan() { return {}; }

  uint32_t step(uint32_t /*phase*/) {
    if (held_ == 0) std::this_thread::sleep_for(std::chrono::duration<double>(settings_["after"].number()));
    const bool is_done = host_.run().step > 5 && (!settings_["until"].exists() || is_there("until"));
    const bool grows = settings_["when"].exists() && host_.run().step > 3 && is_there("when");
    take(static_cast<uint64_t>(settings_[grows ? "then_takes" : "takes"].number()));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return is_done ? ENGINE_EPOCH_DONE : ENGINE_STEPPED;
  }

  static void save(uint32_t /*part*/, const Writer& /*writer*/) {}
  static void load(uint32_t /*part*/, const Reader& /*reader*/) {}

#ifndef UNCOUNTED
  MemoryUsage memory_usage(int32_t /*device*/) const { return {held_, held_}; }
  void set_memory_limit(int32_t /*device*/, uint64_t bytes) { limit_ = bytes; }
#endif

 private:
  bool is_there(const char* key) const { return std::filesystem::exists(settings_[key].string()); }

  void take(uint64_t footprint) {
    const uint64_t wanted = footprint - fake_gpu::context_size;
    if (wanted <= held_ && held_ > 0) return;
#ifndef UNCOUNTED
    if (wanted > limit_) limit_ = host_.get()->reserve_memory(host_.get(), 0, wanted);
    if (wanted > limit_) throw Error("over the cap", ENGINE_OUT_OF_MEMORY);
#endif
    const auto all = fake_gpu::Cards::of_this_process();
    for (const size_t card : cards_) {
      if (const char* error = all.take(card, footprint))
        throw Error(error, mentions_out_of_memory(error) ? ENGINE_OUT_OF_MEMORY : ENGINE_ERROR);
    }
    held_ = wanted;
  }

  Host host_;
  Value settings_;
  std::vector<size_t> cards_;
  uint64_t held_ = 0;
  [[maybe_unused]] uint64_t limit_ = 0;
};

}  // namespace

ENGINE_MODEL(GpuUser, "gpu_user", "Takes simulated GPU memory")
