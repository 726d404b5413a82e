#pragma once

#include "checkpoint/safetensors.hpp"
#include "plugin/library.hpp"
#include "worker/abi/host.hpp"

namespace engine {

/// An engine_writer that gives each of a plugin's arrays, once it is seen to be sound, to a function, which may throw.
class ArrayVisitor {
 public:
  ArrayVisitor(Host& host, std::function<void(const engine_array&)> visit) : host_(host), visit_(std::move(visit)) {}
  ArrayVisitor(const ArrayVisitor&) = delete;
  ArrayVisitor& operator=(const ArrayVisitor&) = delete;
  ~ArrayVisitor() = default;

  const engine_writer* abi() { return &abi_; }
  /// A plugin may ignore a write that failed, and a file with a hole in it must not be kept.
  engine_status status(engine_status returned) const { return returned != ENGINE_OK ? returned : first_error_; }

 private:
  static engine_status write(void* context, const engine_array* given) {
    auto& self = *static_cast<ArrayVisitor*>(context);
    const engine_status status = self.host_.serve([&] {
      const engine_array array = copy_known_part(given);
      if (array.name == nullptr) throw std::runtime_error("an array was saved without a name");
      if (++self.count_ > 200'000) throw std::runtime_error("it saves more than 200000 arrays");
      check_array(array.name, array);
      self.visit_(array);
      return ENGINE_OK;
    });
    if (self.first_error_ == ENGINE_OK) self.first_error_ = status;
    return status;
  }

  Host& host_;
  std::function<void(const engine_array&)> visit_;
  size_t count_ = 0;
  engine_status first_error_ = ENGINE_OK;
  engine_writer abi_{sizeof(engine_writer), this, write};
};

/// Adds a plugin's arrays to a file, under a prefix.
class StateWriter : public ArrayVisitor {
 public:
  StateWriter(Host& host, SupervisorChannel& channel, SafetensorsWriter& file, const std::string& prefix)
      : ArrayVisitor(host, [&channel, &file, prefix](const engine_array& array) {
          channel.report_saving(Bytes(file.bytes_written() + array.bytes));
          file.add(prefix + array.name, array);
        }) {}
};

/// An engine_reader over the arrays of a file that are under a prefix.
class StateReader {
 public:
  StateReader(SafetensorsReader& file, std::string_view prefix) : arrays_(file.arrays_under(prefix)) {}
  StateReader(const StateReader&) = delete;
  StateReader& operator=(const StateReader&) = delete;
  ~StateReader() = default;

  bool empty() const { return arrays_.front() == nullptr; }
  const engine_reader* abi() const { return &abi_; }

 private:
  std::vector<const engine_array*> arrays_;
  engine_reader abi_{sizeof(engine_reader), arrays_.data()};
};

}  // namespace engine
