#pragma once

#include <engine_sdk/abi.h>

#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

namespace engine_sdk {

/// What a plugin throws to choose its status. Any other exception fails the run with its message.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, engine_status status = ENGINE_ERROR, std::string key_path = {})
      : std::runtime_error(message), status_(status), key_path_(std::move(key_path)) {}

  engine_status status() const { return status_; }
  const std::string& key_path() const { return key_path_; }

 private:
  engine_status status_;
  std::string key_path_;
};

/// Thrown when a host service fails. The host already knows why, so its message is left as it is.
class HostError : public std::exception {
 public:
  explicit HostError(engine_status status) : status_(status) {}

  engine_status status() const { return status_; }
  const char* what() const noexcept override { return "a call to the engine failed"; }

 private:
  engine_status status_;
};

inline void throw_if_failed(engine_status status) {
  if (status != ENGINE_OK) throw HostError(status);
}

/// Runs `body` so that no exception crosses the ABI.
template <class Body>
engine_status guarded(const engine_host* host, Body&& body) noexcept {
  try {
    std::forward<Body>(body)();
    return ENGINE_OK;
  } catch (const HostError& error) {
    return error.status();
  } catch (const Error& error) {
    host->set_error(host, error.what(), error.key_path().empty() ? nullptr : error.key_path().c_str());
    return error.status();
  } catch (const std::bad_alloc&) {
    host->set_shortage(host, ENGINE_HOST_MEMORY, 0);
    host->set_error(host, "the system refused to allocate memory", nullptr);
    return ENGINE_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    host->set_error(host, error.what(), nullptr);
  } catch (...) {
    host->set_error(host, "an exception of unknown type was thrown", nullptr);
  }
  return ENGINE_ERROR;
}

}  // namespace engine_sdk
