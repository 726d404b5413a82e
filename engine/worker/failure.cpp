#include "worker/failure.hpp"

#include "data/error.hpp"

namespace engine {

wire::Ended ending_for_exception() {
  wire::Ended ended{.outcome = wire::Outcome::fail, .reason = "error"};
  try {
    throw;
  } catch (const PluginFailure& failure) {
    ended.message = failure.what();
    ended.key_path = failure.key_path;
    if (failure.status == ENGINE_INVALID) ended.reason = "invalid";
    if (failure.status == ENGINE_OUT_OF_MEMORY) ended.shortage = failure.shortage;
  } catch (const DataError& error) {
    ended = {wire::Outcome::fail, "invalid", error.what(), error.key_path};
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
