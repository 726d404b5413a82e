#include <engine_sdk/callback.hpp>

namespace {

using namespace engine_sdk;

class TimeLimit {
 public:
  static Params options() {
    return {
        param::duration("limit", "Time spent running, in all attempts").required(),
        param::choice("at", "End at the next batch, or finish the epoch first", {"batch", "epoch"}).or_else("'batch'")};
  }

  TimeLimit(Host host, const Value& options)
      : host_(host), limit_(options["limit"].number()), at_batch_(options["at"].string() == "batch") {}

  void on_batch_end() const {
    if (at_batch_) look(ENGINE_AT_BATCH);
  }

  void on_epoch_end() const { look(ENGINE_AT_EPOCH_END); }

 private:
  void look(uint32_t moment) const {
    if (host_.run().seconds >= limit_) host_.request_stop(ENGINE_FINISH, moment, "time_limit", "Its time is up.");
  }

  Host host_;
  double limit_;
  bool at_batch_;
};

}  // namespace

ENGINE_CALLBACK(TimeLimit, "time_limit", "Completes the run after a given time")
