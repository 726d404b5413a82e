#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "text/json.hpp"

namespace engine {

/// An amount of memory. Subtraction stops at zero.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(uint64_t count) : count_(count) {}

  constexpr uint64_t count() const { return count_; }
  constexpr bool is_zero() const { return count_ == 0; }
  constexpr auto operator<=>(const Bytes&) const = default;

  constexpr Bytes operator+(Bytes other) const { return Bytes(count_ + other.count_); }
  constexpr Bytes operator-(Bytes other) const { return Bytes(count_ > other.count_ ? count_ - other.count_ : 0); }
  constexpr Bytes operator*(double factor) const {
    return Bytes(static_cast<uint64_t>(static_cast<double>(count_) * factor));
  }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }

 private:
  uint64_t count_ = 0;
};

constexpr Bytes mebibytes(uint64_t count) { return Bytes(count << 20U); }
constexpr Bytes gibibytes(uint64_t count) { return Bytes(count << 30U); }

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

/// Seconds since 1970, for records. Nothing is timed by it.
double unix_time();

/// "4GiB", "500 MB".
std::optional<Bytes> parse_size(std::string_view text);
/// "90s", "2h", "1h30m", "5ms".
std::optional<Seconds> parse_duration(std::string_view text);

/// A number, or what a size or a duration stands for, in bytes or seconds. NaN for anything else.
double quantity_of(const json::value& value);

std::string human(Bytes size);
std::string human(Seconds duration);

}  // namespace engine
