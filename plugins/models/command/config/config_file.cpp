#include "config_file.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <engine_sdk/json_writer.hpp>
#include <filesystem>
#include <format>
#include <fstream>
#include <ranges>
#include <sstream>

#include "../program_services.hpp"
#include "../value_text.hpp"
#include "places.hpp"

namespace command {
namespace {

using engine_sdk::Host;
using engine_sdk::Value;
namespace fs = std::filesystem;

constexpr uintmax_t largest_file = 8U << 20U;
constexpr size_t most_keys_listed = 20;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

enum class Format { yaml, json, toml };

Format format_of(const Value& file) {
  std::string extension = fs::path(file.string()).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (extension == ".json") return Format::json;
  if (extension == ".toml") return Format::toml;
  if (extension != ".yaml" && extension != ".yml") file.reject("expected a .yaml, .yml, .json or .toml file.");
  return Format::yaml;
}

std::string in_quotes(const std::string& text) {
  engine_sdk::JsonWriter writer{engine_sdk::JsonWriter::Layout::spaced};
  writer.string(text);
  return std::move(writer.out);
}

std::string number_in(Format format, double number) {
  if (!std::isfinite(number) && format != Format::json)
    return std::string(number < 0 ? "-" : "") + (format == Format::yaml ? "." : "") +
           (std::isnan(number) ? "nan" : "inf");
  std::string text = number_text(number);
  // PyYAML takes 1e-05 for text.
  if (const size_t exponent = text.find('e'); exponent != std::string::npos && text.find('.') == std::string::npos)
    text.insert(exponent, ".0");
  return text;
}

std::string text_in(Format format, const Value& value) {
  if (value.kind() == ENGINE_VALUE_NUMBER) return number_in(format, value.number());
  const bool is_table = value.kind() == ENGINE_VALUE_TABLE;
  if (!is_table && value.kind() != ENGINE_VALUE_ARRAY) return json_text(value);
  std::string text;
  for (size_t index = 0; index < value.size(); ++index) {
    const std::string key = is_table ? in_quotes(value.keys()[index]) + (format == Format::toml ? " = " : ": ") : "";
    text += (index > 0 ? ", " : "") + key + text_in(format, value.at(index));
  }
  return is_table ? "{" + text + "}" : "[" + text + "]";
}

std::string keys_beside(const std::string& key, const Places& places) {
  std::string prefix = key.substr(0, key.rfind('.') + 1);
  const auto is_beside = [&](const std::string& other) {
    return other.starts_with(prefix) && (prefix.empty() || other.find('.', prefix.size()) == std::string::npos);
  };
  if (std::ranges::none_of(places | std::views::keys, is_beside)) prefix.clear();
  std::string listed;
  for (const std::string& other :
       places | std::views::keys | std::views::filter(is_beside) | std::views::take(most_keys_listed))
    listed += (listed.empty() ? "" : ", ") + other;
  return listed;
}

fs::path copy_of(Host host) {
  return program_services(host).path_in_run(host.get(), host.experiment()["model"]["config_file"].string().c_str());
}

std::string with_values(Host host, const Invocation& invocation) {
  const Value file = host.experiment()["model"]["config_file"];
  const std::string name = fs::path(file.string()).filename();
  const Format format = format_of(file);
  if (std::error_code unread; fs::file_size(copy_of(host), unread) > largest_file)
    file.reject(unread ? "cannot read " + name + ": " + unread.message() + "."
                       : name + " is over 8 MiB, which is too large to be settings.");
  std::ostringstream content;
  content << std::ifstream(copy_of(host)).rdbuf();
  const size_t start = content.view().starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  std::string text(content.view().substr(start));
  Places places;
  try {
    if (text.find('\0') != std::string::npos) throw std::runtime_error("it is not text in UTF-8");
    places = format == Format::toml ? places_in_toml(text) : places_in_yaml(text);
  } catch (const std::runtime_error& error) {
    file.reject(name + " cannot be read: " + error.what() + ".");
  }

  std::map<size_t, std::pair<const std::string*, const ConfigValue*>, std::greater<>> from_the_end;
  for (const auto& [key, given] : invocation.config) {
    // A script would pass over a key that it does not know.
    if (!places.contains(key)) {
      given.written.reject(std::format("{} has no key {}. Correct it, or add it to that file. Beside it are: {}.", name,
                                       key, keys_beside(key, places)));
    }
    from_the_end[places.at(key).begin] = {&key, &given};
  }
  size_t unchanged_up_to = text.size();
  for (const auto& [key, given] : from_the_end | std::views::values) {
    const Place& place = places.at(*key);
    if (place.end > unchanged_up_to) given->written.reject("another key of model.config is inside this one. Keep one.");
    text.replace(place.begin, place.end - place.begin,
                 place.before + (given->text ? in_quotes(*given->text) : text_in(format, given->value)) + place.after);
    unchanged_up_to = place.begin;
  }
  return std::string(content.view().substr(0, start)) + text;
}

}  // namespace

void ConfigFile::check(Host host, const Invocation& invocation) {
  const Value model = host.experiment()["model"];
  if (invocation.config.empty()) return;
  if (!model["config_file"].exists())
    model["config_file"].reject(
        "this key is needed: the YAML, JSON or TOML file that gets the values of model.config.");
  if (model["in_place"].exists() && model["in_place"].boolean())
    model["in_place"].reject(
        "model.config changes the run's own copy of config_file, and in place it has none. Remove one of the two.");
  with_values(host, invocation);
}

ConfigFile::ConfigFile(Host host, const Invocation& invocation) : host_(host) {
  if (invocation.config.empty()) return;
  const fs::path copy = copy_of(host);
  const Value file = host.experiment()["model"]["config_file"];
  if (fs::equivalent(copy.parent_path(), fs::path(file.string()).parent_path()) || copy == file.string())
    file.reject("the run has no copy of its own. Keep it out of model.shared and .engineignore.");
  const std::string text = with_values(host, invocation);
  fs::remove(copy);
  if (!(std::ofstream(copy) << text << std::flush)) throw std::runtime_error("cannot write " + copy.string());
  for (const auto& [key, value] : invocation.config) keys_.push_back("model.config." + key);
  openings_ = ::inotify_init1(IN_CLOEXEC);
  if (::inotify_add_watch(openings_, copy.c_str(), IN_OPEN | IN_ONESHOT) < 0) keys_.clear();
}

ConfigFile::~ConfigFile() {
  if (openings_ >= 0) ::close(openings_);
}

void ConfigFile::account_for_reading() const {
  if (pollfd opened{openings_, POLLIN, 0}; keys_.empty() || ::poll(&opened, 1, 0) != 0) return;
  const std::string why = "it never opened the run's copy of " + fs::path(copy_of(host_)).filename().string() +
                          ". Name that file in the command, or open it by a relative path.";
  for (const std::string& key : keys_)
    tell_engine(host_, &engine_program_services::did_not_arrive, key.c_str(), why.c_str());
}

}  // namespace command
