#include "invocation.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <format>

#include "process/port.hpp"
#include "value_text.hpp"

namespace command {
namespace {

using engine_sdk::Host;
using engine_sdk::Value;

bool is_key_path(const std::string& text) {
  const auto allowed = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte == '.' || byte == '-';
  };
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
         std::ranges::all_of(text, allowed);
}

/// A key may hold dots itself, as "optim.lr" in args does.
std::optional<Value> find_value(const Value& holder, const std::string& path) {
  for (size_t dot = path.find('.');; dot = path.find('.', dot + 1)) {
    const std::string key = path.substr(0, dot);
    const bool is_index =
        holder.kind() == ENGINE_VALUE_ARRAY && key.find_first_not_of("0123456789") == std::string::npos;
    const Value value = is_index ? holder.at(std::strtoull(key.c_str(), nullptr, 10)) : holder[key];
    if (dot == std::string::npos) return value.exists() ? std::optional(value) : std::nullopt;
    if (auto inner = value.exists() ? find_value(value, path.substr(dot + 1)) : std::nullopt) return inner;
  }
}

class Builder {
 public:
  explicit Builder(Host host) : host_(host), model_(host.experiment()["model"]) {}

  Invocation build() && {
    for (const Value& word : model_["command"].items()) made_.words.push_back(filled_in(word));
    if (made_.words.empty()) model_["command"].reject(R"(it needs at least a program, as in ["python", "train.py"].)");
    add_arguments(model_["args"], "");
    made_.resumes_itself = model_["resume_args"].exists();
    for (const Value& word : model_["resume_args"].items()) {
      std::string text = filled_in(word);
      if (host_.run().attempt > 1) made_.words.push_back(std::move(text));
    }
    for (const auto& name : model_["env"].keys()) add_variable(name, model_["env"][name]);
    add_config(model_["config"], "");
    return std::move(made_);
  }

 private:
  void add_arguments(const Value& table, const std::string& prefix) {
    for (const auto& key : table.keys()) {
      const Value value = table[key];
      const std::string name = prefix + key;
      if (value.kind() == ENGINE_VALUE_TABLE) {
        add_arguments(value, name + ".");
      } else if (names_.insert(name).second) {
        const auto first = std::ssize(made_.words);
        add_argument(name, value);
        const bool is_flag = value.kind() == ENGINE_VALUE_BOOL;
        made_.arguments.push_back({name,
                                   is_flag ? std::optional(value.boolean()) : std::nullopt,
                                   {made_.words.begin() + first, made_.words.end()}});
      } else {
        value.reject("the argument " + name + " is given twice, with quotes and without. Keep one.");
      }
    }
  }

  void add_argument(const std::string& name, const Value& value) {
    const std::string style = model_["arg_style"].string();
    const std::string option = name.starts_with('-') || !style.starts_with('-') ? name : "--" + name;
    if (style.find('=') != std::string::npos) {
      made_.words.push_back(option + "=" + filled_in(value));
      return;
    }
    if (value.kind() == ENGINE_VALUE_BOOL && !value.boolean()) return;
    made_.words.push_back(option);
    if (value.kind() == ENGINE_VALUE_BOOL) return;
    for (const Value& item : value.kind() == ENGINE_VALUE_ARRAY ? value.items() : std::vector{value})
      made_.words.push_back(filled_in(item));
  }

  void add_config(const Value& table, const std::string& prefix) {
    for (const auto& key : table.keys()) {
      const Value value = table[key];
      if (value.kind() == ENGINE_VALUE_TABLE) {
        add_config(value, prefix + key + ".");
        continue;
      }
      const auto text = value.kind() == ENGINE_VALUE_STRING ? std::optional(filled_in(value)) : std::nullopt;
      // "{seed}" is the number, as it would be on a command line.
      const bool is_one_key = text && value.string().starts_with('{') && value.string().ends_with('}');
      const auto named = is_one_key
                             ? find_value(host_.experiment(), value.string().substr(1, value.string().size() - 2))
                             : std::nullopt;
      if (!made_.config.emplace(prefix + key, ConfigValue{value, named.value_or(value), named ? std::nullopt : text})
               .second)
        value.reject(std::format("the key {}{} is given twice, with quotes and without. Keep one.", prefix, key));
    }
  }

  void add_variable(const std::string& name, const Value& value) {
    if (name.empty() || name.find('=') != std::string::npos) value.reject("a variable needs a name, with no = in it.");
    if (name == "CUDA_VISIBLE_DEVICES") value.reject("the engine chooses a run's GPUs. Use resources.device.");
    if (name.starts_with("ENGINE_")) value.reject("variables that begin with ENGINE_ are the engine's own.");
    if (value.kind() == ENGINE_VALUE_TABLE)
      value.reject("expected text, a number or true or false, and found a table.");
    made_.variables[name] = filled_in(value);
  }

  std::string placeholder_text(const std::string& key, const Value& holder) {
    made_.placeholders.insert(key);
    const engine_run& run = host_.run();
    if (key == "run.dir" || key == "run.id" || key == "run.port") {
      if (*run.dir == 0) return "{" + key + "}";
      return key == "run.dir" ? run.dir : std::to_string(key == "run.id" ? run.id : claimed_port());
    }
    const auto value = find_value(host_.experiment(), key);
    if (!value || (key == "fit.epochs" && value->integer() == unlimited_epochs)) {
      holder.reject("{" + key + "} names a key that the experiment does not set. Set it, or write {{" + key +
                    "}} for the text itself.");
    }
    return plain_text(*value);
  }

  /// Braces around anything but a key path are left alone, so JSON and code pass through.
  std::string filled_in(const Value& value) {
    const std::string text = plain_text(value);
    std::string result;
    for (size_t at = 0; at < text.size(); ++at) {
      const size_t close = text[at] == '{' ? text.find('}', at) : std::string::npos;
      const std::string inside = close == std::string::npos ? "" : text.substr(at + 1, close - at - 1);
      if (inside.starts_with('{') && is_key_path(inside.substr(1)) && text[close + 1] == '}') {
        result += inside + "}";
        at = close + 1;
      } else if (is_key_path(inside)) {
        result += placeholder_text(inside, value);
        at = close;
      } else {
        result += text[at];
      }
    }
    return result;
  }

  Host host_;
  Value model_;
  std::set<std::string> names_;
  Invocation made_;
};

}  // namespace

Invocation invocation_of(Host host) { return Builder(host).build(); }

}  // namespace command
