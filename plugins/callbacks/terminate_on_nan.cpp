#include <cmath>
#include <cstring>
#include <engine_sdk/callback.hpp>

namespace {

using namespace engine_sdk;

template <class Number>
bool holds_nan(const engine_array& array) {
  const auto* bytes = static_cast<const char*>(array.data);
  bool found = false;
  for (uint64_t at = 0; at + sizeof(Number) <= array.bytes; at += sizeof(Number)) {
    Number number = 0;
    std::memcpy(&number, bytes + at, sizeof number);
    found |= std::isnan(number);
  }
  return found;
}

class TerminateOnNan {
 public:
  static Params options() {
    return {param::integer(
                "every",
                "Look at the loss every this many batches: 1 on a CPU, and 100 on a GPU, where looking means waiting")
                .within("[1, inf)")};
  }

  TerminateOnNan(Host host, const Value& options)
      : host_(host),
        every_(host.on_gpu() ? 100 : 1),
        is_watched_(host.experiment()["model"]["metric_patterns"].size() > 0) {
    if (options["every"].exists()) every_ = options["every"].integer();
  }

  // The loss is a mean over the epoch, so a bad batch is still there to be seen later.
  void on_batch_end() const {
    if (!is_watched_ && host_.run().step % every_ == 0) check_loss();
  }

  // A printed loss may be one batch's, which under mixed precision overflows now and then, and is skipped.
  void on_epoch_end() {
    if (const auto loss = host_.metric("loss")) bad_in_a_row_ = std::isfinite(*loss) ? 0 : bad_in_a_row_ + 1;
    if (!is_watched_ || bad_in_a_row_ >= 3) check_loss();
  }

  // The last step may have ruined the weights while its own loss was still finite.
  void on_before_save() const {
    check_loss();
    std::string ruined;
    host_.visit_weights([&](const engine_array& array) {
      if ((array.dtype == ENGINE_DTYPE_F32 && holds_nan<float>(array)) ||
          (array.dtype == ENGINE_DTYPE_F64 && holds_nan<double>(array)))
        ruined = array.name;
    });
    if (!ruined.empty()) fail("The weights in " + ruined + " are NaN");
  }

 private:
  void check_loss() const {
    if (const auto loss = host_.metric("loss"); loss && !std::isfinite(*loss))
      fail(std::isnan(*loss) ? "The loss is NaN" : "The loss is infinite");
  }

  void fail(const std::string& what) const {
    host_.request_stop(ENGINE_FAIL, ENGINE_AT_BATCH, "nan",
                       what + " at step " + std::to_string(host_.run().step) + ". A lower learning rate often helps.");
  }

  Host host_;
  int64_t every_;
  bool is_watched_;
  int bad_in_a_row_ = 0;
};

}  // namespace

ENGINE_CALLBACK(TerminateOnNan, "terminate_on_nan",
                "Fails the run when its loss is not finite, before anything is overwritten. On by default")
