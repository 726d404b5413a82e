#pragma once

#include <engine_sdk/value.hpp>
#include <format>
#include <functional>
#include <optional>
#include <string>

namespace callbacks {

/// A file name with fields in braces, formatted as Python would: "{epoch:02d}-{val_loss:.2f}.safetensors".
/// `lookup` gives a field's value; epoch, batch and step are integers. Nothing if it lacks one.
inline std::optional<std::string> fill_in(const engine_sdk::Value& option,
                                          const std::function<std::optional<double>(const std::string&)>& lookup) {
  const std::string pattern = option.string();
  std::string name;
  size_t done = 0;
  for (size_t open = 0; (open = pattern.find('{', done)) != std::string::npos;) {
    const size_t close = pattern.find('}', open);
    if (close == std::string::npos) option.reject("a { is never closed.");
    const std::string inside = pattern.substr(open + 1, close - open - 1);
    const std::string field = inside.substr(0, inside.find(':'));
    const std::string format = "{" + inside.substr(field.size()) + "}";
    if (field.empty()) option.reject("each { } needs the name of a metric, or epoch, batch or step.");
    const auto value = lookup(field);
    if (!value) return std::nullopt;
    name += pattern.substr(done, open - done);
    try {
      const bool is_count = field == "epoch" || field == "batch" || field == "step";
      const int64_t whole = is_count ? static_cast<int64_t>(*value) : 0;
      name += is_count ? std::vformat(format, std::make_format_args(whole))
                       : std::vformat(format, std::make_format_args(*value));
    } catch (const std::format_error&) {
      option.reject("{" + inside + "} is not a format for that field. Try {epoch:02d} or {val_loss:.3f}.");
    }
    done = close + 1;
  }
  return name + pattern.substr(done);
}

}  // namespace callbacks
