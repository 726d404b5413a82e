#pragma once

#include <engine_sdk/abi.h>

#include <deque>
#include <string>
#include <utility>
#include <vector>

namespace engine_sdk {

/// Declares one key of an experiment: `param::number("rate", "Share dropped").within("[0, 1)").or_else("0.5")`.
struct Param {
  uint32_t type = ENGINE_TYPE_ANY;
  std::string name;
  std::string help;
  std::vector<Param> children;
  uint32_t flags = 0;
  std::string default_value;
  std::string range;
  std::vector<std::string> choices;

  Param(uint32_t param_type, std::string param_name, std::string param_help, std::vector<Param> param_children = {})
      : type(param_type),
        name(std::move(param_name)),
        help(std::move(param_help)),
        children(std::move(param_children)) {}

  /// The default, written as TOML.
  Param&& or_else(std::string toml) && {
    default_value = std::move(toml);
    return std::move(*this);
  }
  /// The numbers allowed, as an interval such as "(0, 1]".
  Param&& within(std::string interval) && {
    range = std::move(interval);
    return std::move(*this);
  }
  Param&& required() && { return flagged(ENGINE_PARAM_REQUIRED); }
  Param&& must_exist() && { return flagged(ENGINE_PARAM_MUST_EXIST); }
  Param&& memory_neutral() && { return flagged(ENGINE_PARAM_MEMORY_NEUTRAL); }
  Param&& live() && { return flagged(ENGINE_PARAM_LIVE | ENGINE_PARAM_MEMORY_NEUTRAL); }

 private:
  Param&& flagged(uint32_t flag) {
    flags |= flag;
    return std::move(*this);
  }
};

using Params = std::vector<Param>;

namespace param {

inline Param boolean(const char* name, const char* help) { return {ENGINE_TYPE_BOOL, name, help}; }
inline Param integer(const char* name, const char* help) { return {ENGINE_TYPE_INTEGER, name, help}; }
inline Param number(const char* name, const char* help) { return {ENGINE_TYPE_NUMBER, name, help}; }
inline Param string(const char* name, const char* help) { return {ENGINE_TYPE_STRING, name, help}; }
inline Param path(const char* name, const char* help) { return {ENGINE_TYPE_PATH, name, help}; }
inline Param size(const char* name, const char* help) { return {ENGINE_TYPE_SIZE, name, help}; }
inline Param duration(const char* name, const char* help) { return {ENGINE_TYPE_DURATION, name, help}; }
inline Param any(const char* name, const char* help) { return {ENGINE_TYPE_ANY, name, help}; }

inline Param choice(const char* name, const char* help, std::vector<std::string> choices) {
  Param result = string(name, help);
  result.choices = std::move(choices);
  return result;
}
inline Param array(const char* name, const char* help, Param element) {
  return {ENGINE_TYPE_ARRAY, name, help, {std::move(element)}};
}
inline Param map(const char* name, const char* help, Param value) {
  return {ENGINE_TYPE_MAP, name, help, {std::move(value)}};
}
inline Param table(const char* name, const char* help, Params keys) {
  return {ENGINE_TYPE_TABLE, name, help, std::move(keys)};
}
inline Param variant(const char* name, const char* help, Params tables) {
  return {ENGINE_TYPE_VARIANT, name, help, std::move(tables)};
}
inline Param one_of(const char* name, const char* help, Params alternatives) {
  return {ENGINE_TYPE_ONE_OF, name, help, std::move(alternatives)};
}

}  // namespace param

/// Owns declarations in the form that the ABI takes.
class ParamList {
 public:
  explicit ParamList(Params params) : params_(std::move(params)), root_(lower(params_)) {}
  ParamList(const ParamList&) = delete;
  ParamList& operator=(const ParamList&) = delete;
  ~ParamList() = default;

  const engine_param* const* get() const { return root_; }

 private:
  const engine_param* const* lower(const Params& params) {
    const auto or_null = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
    auto& list = lists_.emplace_back();
    for (const Param& param : params) {
      auto& choices = choices_.emplace_back();
      for (const auto& choice : param.choices) choices.push_back(choice.c_str());
      choices.push_back(nullptr);
      const engine_param* const* children = lower(param.children);
      nodes_.push_back({sizeof(engine_param), param.name.c_str(), param.help.c_str(), param.type, param.flags,
                        or_null(param.default_value), or_null(param.range),
                        param.choices.empty() ? nullptr : choices.data(), children});
      list.push_back(&nodes_.back());
    }
    list.push_back(nullptr);
    return list.data();
  }

  Params params_;
  std::deque<engine_param> nodes_;
  std::deque<std::vector<const engine_param*>> lists_;
  std::deque<std::vector<const char*>> choices_;
  const engine_param* const* root_;
};

}  // namespace engine_sdk
