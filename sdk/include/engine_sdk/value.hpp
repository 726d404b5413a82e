#pragma once

#include <engine_sdk/abi.h>

#include <cmath>
#include <engine_sdk/error.hpp>
#include <string>
#include <utility>
#include <vector>

namespace engine_sdk {

/// A value of the experiment, already checked against its declaration and with its default filled in.
class Value {
 public:
  Value(const engine_host* host, const engine_value* value, std::string path = {})
      : host_(host), value_(value), path_(std::move(path)) {}

  bool exists() const { return kind() != ENGINE_VALUE_NONE; }
  uint32_t kind() const { return host_->value_kind(value_); }
  size_t size() const { return host_->value_size(value_); }

  // Each of these refuses the experiment if the value is of another kind.
  bool boolean() const { return integer() != 0; }
  int64_t integer() const {
    if (kind() == ENGINE_VALUE_BOOL || kind() == ENGINE_VALUE_INTEGER) return host_->value_integer(value_);
    const double value = number();
    if (!(std::abs(value) < 0x1p63) || value != std::trunc(value))
      reject(
          "the plugin reads this with integer(), and it is not a whole number. Declare it with param::integer, or read "
          "it with number().");
    return static_cast<int64_t>(value);
  }
  /// A size reads as bytes, and a duration as seconds.
  double number() const {
    const double value = host_->value_number(present());
    const bool is_quantity = kind() == ENGINE_VALUE_STRING && (value != 0 || string().starts_with('0'));
    if (kind() != ENGINE_VALUE_INTEGER && kind() != ENGINE_VALUE_NUMBER && !is_quantity)
      reject("the plugin reads this as a number, and it is not one.");
    return value;
  }
  std::string string() const {
    const char* text = host_->value_string(present());
    if (text == nullptr) reject("expected a string");
    return text;
  }

  Value operator[](const std::string& key) const { return {host_, host_->value_get(value_, key.c_str()), child(key)}; }
  Value at(size_t index) const { return {host_, host_->value_at(value_, index), child(std::to_string(index))}; }

  std::vector<std::string> keys() const {
    std::vector<std::string> result;
    for (size_t index = 0; const char* key = host_->value_key_at(value_, index); ++index) result.emplace_back(key);
    return result;
  }

  /// An array's elements, without those that say `enabled = false`.
  std::vector<Value> items() const {
    std::vector<Value> result;
    for (size_t index = 0; index < size(); ++index) {
      Value item = at(index);
      if (const Value enabled = item["enabled"]; !enabled.exists() || enabled.boolean())
        result.push_back(std::move(item));
    }
    return result;
  }

  const std::string& path() const { return path_; }

  /// Refuses the experiment. The user sees the message with this value's file and line.
  [[noreturn]] void reject(const std::string& message) const { throw Error(message, ENGINE_INVALID, path_); }

 private:
  std::string child(const std::string& key) const { return path_.empty() ? key : path_ + "." + key; }

  const engine_value* present() const {
    if (!exists()) reject("a value is needed here");
    return value_;
  }

  const engine_host* host_;
  const engine_value* value_;
  std::string path_;
};

}  // namespace engine_sdk
