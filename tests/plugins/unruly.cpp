// A model that misbehaves to order. Built a second time, with FORGETFUL, it cannot save.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <engine_sdk/model.hpp>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

using namespace engine_sdk;
using namespace std::chrono_literals;

void leak(size_t bytes) {
  static std::vector<std::vector<char>> leaked;
  if (bytes > 0) leaked.emplace_back(bytes, 1);
}

class Unruly {
 public:
  static Params sections() {
    return {param::table(
        "model", "",
        {param::integer("steps", "In an epoch").or_else("10").memory_neutral(),
         param::duration("step_time", "").or_else("'2ms'").memory_neutral(),
         param::number("slows", "By this share of step_time in each step").or_else("0.0"),
         param::array("val_loss", "", param::number("", "")).or_else("[1.0]").memory_neutral(),
         param::path("until", "It goes on with its first epoch until this file is there").memory_neutral(),
         param::choice("fault", "", {"none", "hang", "crash", "throw", "exit", "nan", "garble"}).or_else("'none'"),
         param::integer("fault_at", "The step").or_else("5"),
         param::integer("faulty_attempts", "How many attempts have the fault").or_else("1000"),
         param::size("holds", "Memory that it takes at the start"),
         param::size("leaks", "Memory that it takes in each step"),
         param::boolean("grandchild", "It starts one, which does the leaking").or_else("false"),
         param::duration("save_time", "").or_else("'0s'"),
         param::string("print", "An environment variable to print")})};
  }

  explicit Unruly(Host host) : host_(host), settings_(host.experiment()["model"]) {
    if (settings_["print"].exists()) {
      const char* value = std::getenv(settings_["print"].string().c_str());
      std::printf("[%s]\n", value != nullptr ? value : "unset");
    }
    leak(size_of("holds"));
    // In MiB: memory that no key accounts for.
    if (const char* extra = std::getenv("UNRULY_EXTRA")) leak(std::stoul(extra) << 20U);
    if (settings_["grandchild"].boolean()) start_grandchild();
  }

  Plan plan() const { return {settings_["until"].exists() ? 0 : settings_["steps"].integer(), 1}; }

  uint32_t step(uint32_t phase) {
    if (phase == ENGINE_PHASE_VALIDATE) return ENGINE_STEPPED;
    const engine_run& run = host_.run();
    if (settings_["until"].exists() && run.batch > 3 && std::filesystem::exists(settings_["until"].string()))
      return ENGINE_EPOCH_DONE;
    if (run.step == settings_["fault_at"].integer() && run.attempt <= settings_["faulty_attempts"].integer())
      misbehave(settings_["fault"].string());
    if (!settings_["grandchild"].boolean()) leak(size_of("leaks"));
    const double slowing = 1 + (settings_["slows"].number() * static_cast<double>(run.step));
    std::this_thread::sleep_for(std::chrono::duration<double>(settings_["step_time"].number() * slowing));
    epoch_ = run.epoch + 1;
    return ENGINE_STEPPED;
  }

  void metrics(uint32_t phase, const MetricSink& sink) const {
    const Value curve = settings_["val_loss"];
    sink.put("loss", phase == ENGINE_PHASE_TRAIN
                         ? 1.0
                         : curve.at(std::min(static_cast<size_t>(host_.run().epoch), curve.size() - 1)).number());
  }

#ifndef FORGETFUL
  void save(uint32_t part, const Writer& writer) const {
    if (part == ENGINE_STATE_WEIGHTS) {
      writer.value("epoch", epoch_);
      writer.array("weight", ENGINE_DTYPE_F32, {}, &weight_, sizeof weight_);
      return;
    }
    // Slow, but making progress all the time.
    for (int piece = 0; piece < static_cast<int>(settings_["save_time"].number() * 10); ++piece) {
      std::this_thread::sleep_for(100ms);
      writer.value("piece" + std::to_string(piece), piece);
    }
  }

  void load(uint32_t part, const Reader& reader) {
    if (part == ENGINE_STATE_WEIGHTS) reader.value("epoch", epoch_);
  }
#endif

 private:
  size_t size_of(const char* key) const {
    return settings_[key].exists() ? static_cast<size_t>(settings_[key].number()) : 0;
  }

  void misbehave(const std::string& fault) {
    if (fault == "none") return;
    std::printf("about to %s\n", fault.c_str());
    if (fault == "crash") std::raise(SIGSEGV);
    if (fault == "throw") throw std::runtime_error("it threw, as it was told to");
    if (fault == "exit") ::_exit(7);
    if (fault == "nan") weight_ = std::numeric_limits<float>::quiet_NaN();
    if (fault == "garble" && ::write(3, "\x04\x00\x00\x00junk", 8) < 0) throw std::runtime_error("no stream");
    while (fault == "hang") ::pause();
  }

  /// It leaves its parent and its session, as a daemon does.
  void start_grandchild() const {
    const std::string pid_file = host_.in_run_dir("grandchild.pid");
    const size_t leaks = size_of("leaks");
    if (const pid_t child = ::fork(); child != 0) {
      ::waitpid(child, nullptr, 0);
      return;
    }
    ::setsid();
    if (const pid_t grandchild = ::fork(); grandchild != 0) {
      std::ofstream(pid_file) << grandchild;
      ::_exit(0);
    }
    // Bounded, in case the engine should fail to end it.
    for (int round = 0; round < 6000; ++round) {
      if (round < 1000) leak(leaks);
      std::this_thread::sleep_for(20ms);
    }
    ::_exit(0);
  }

  Host host_;
  Value settings_;
  int64_t epoch_ = 0;
  float weight_ = 1;
};

}  // namespace

ENGINE_MODEL(Unruly, "unruly", "Misbehaves to order")
