#pragma once

#include <engine_sdk/abi.h>

#include <cstring>
#include <engine_sdk/error.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace engine_sdk {

/// Where a model or a callback saves its state.
class Writer {
 public:
  explicit Writer(const engine_writer* writer) : writer_(writer) {}

  void array(const std::string& name, uint32_t dtype, std::span<const int64_t> shape, const void* data,
             uint64_t bytes) const {
    const engine_array array{sizeof(engine_array), name.c_str(), dtype, static_cast<uint32_t>(shape.size()),
                             shape.data(),         data,         bytes};
    throw_if_failed(writer_->write(writer_->context, &array));
  }

  void text(const std::string& name, std::string_view bytes) const {
    const auto length = static_cast<int64_t>(bytes.size());
    array(name, ENGINE_DTYPE_U8, {&length, 1}, bytes.data(), bytes.size());
  }

  /// A number, or a struct of numbers.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  void value(const std::string& name, const T& value) const {
    text(name, {reinterpret_cast<const char*>(&value), sizeof value});
  }

 private:
  const engine_writer* writer_;
};

/// What was saved. Views of it live until `load` returns.
class Reader {
 public:
  explicit Reader(const engine_reader* reader) : reader_(reader) {}

  std::vector<const engine_array*> arrays() const {
    std::vector<const engine_array*> all;
    for (const engine_array* const* array = reader_->arrays; *array != nullptr; ++array) all.push_back(*array);
    return all;
  }

  const engine_array* find(std::string_view name) const {
    for (const engine_array* const* array = reader_->arrays; *array != nullptr; ++array) {
      if (name == (*array)->name) return *array;
    }
    return nullptr;
  }

  const engine_array& array(const std::string& name) const {
    const engine_array* found = find(name);
    if (found == nullptr) throw Error("the saved state has no '" + name + "'");
    return *found;
  }

  std::string_view text(const std::string& name) const {
    const engine_array& found = array(name);
    return {static_cast<const char*>(found.data), found.bytes};
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  void value(const std::string& name, T& value) const {
    const engine_array& found = array(name);
    if (found.bytes != sizeof value) throw Error("the saved '" + name + "' has another size than this build expects");
    std::memcpy(&value, found.data, sizeof value);
  }

 private:
  const engine_reader* reader_;
};

}  // namespace engine_sdk
