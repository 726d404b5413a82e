#pragma once

#include <boost/describe.hpp>
#include <boost/mp11/algorithm.hpp>
#include <chrono>
#include <map>
#include <optional>
#include <stdexcept>
#include <variant>
#include <vector>

#include "text/json.hpp"

// Described structs to and from JSON. A missing member keeps its default and an unknown one is ignored, so a stored
// or sent struct can gain members. That is what Boost.JSON's own conversions do not allow.

namespace engine {
namespace codec {

struct UnknownAlternative : std::runtime_error {
  UnknownAlternative() : std::runtime_error("a message of unknown type") {}
};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
using Members = boost::describe::describe_members<T, boost::describe::mod_public>;

template <class T>
concept Quantity = requires(const T& quantity) { T(quantity.count()); };

template <class T>
concept Word = requires(const T& one) { T(one.word()); };

}  // namespace codec

template <class T>
json::value encode(const T& from) {
  if constexpr (codec::is_a<T, std::optional>) {
    return from ? encode(*from) : json::value();
  } else if constexpr (codec::is_a<T, std::vector>) {
    json::array array;
    for (const auto& item : from) array.push_back(encode(item));
    return array;
  } else if constexpr (codec::is_a<T, std::map>) {
    json::object object;
    for (const auto& [key, item] : from) object.emplace(key, encode(item));
    return object;
  } else if constexpr (codec::is_a<T, std::variant>) {
    return std::visit([](const auto& item) { return json::value(json::object{{item.tag, encode(item)}}); }, from);
  } else if constexpr (boost::describe::has_describe_enumerators<T>::value) {
    return json::value(boost::describe::enum_to_string(from, ""));
  } else if constexpr (std::is_enum_v<T>) {
    return json::value(static_cast<int64_t>(from));
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    json::object object;
    boost::mp11::mp_for_each<codec::Members<T>>(
        [&](auto field) { object.emplace(field.name, encode(from.*field.pointer)); });
    return object;
  } else if constexpr (codec::Quantity<T>) {
    return json::value(from.count());
  } else if constexpr (codec::Word<T>) {
    return json::value(from.word());
  } else {
    return json::value(from);
  }
}

template <class T>
void decode(const json::value& from, T& to) {
  if constexpr (codec::is_a<T, std::optional>) {
    T decoded;
    if (!from.is_null()) decode(from, decoded.emplace());
    to = std::move(decoded);
  } else if constexpr (codec::is_a<T, std::vector>) {
    to.clear();
    for (const auto& item : from.as_array()) decode(item, to.emplace_back());
  } else if constexpr (codec::is_a<T, std::map>) {
    to.clear();
    for (const auto& item : from.as_object()) decode(item.value(), to[std::string(item.key())]);
  } else if constexpr (codec::is_a<T, std::variant>) {
    bool known = false;
    boost::mp11::mp_for_each<boost::mp11::mp_iota_c<std::variant_size_v<T>>>([&](auto index) {
      if (const json::value* body = from.as_object().if_contains(std::variant_alternative_t<index, T>::tag)) {
        decode(*body, to.template emplace<index>());
        known = true;
      }
    });
    if (!known) throw codec::UnknownAlternative();
  } else if constexpr (boost::describe::has_describe_enumerators<T>::value) {
    if (!boost::describe::enum_from_string(from.as_string().c_str(), to))
      throw std::runtime_error("unknown word " + text_of(from));
  } else if constexpr (std::is_enum_v<T>) {
    to = T{from.to_number<int64_t>()};
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    boost::mp11::mp_for_each<codec::Members<T>>([&](auto field) {
      if (const json::value* item = from.as_object().if_contains(field.name)) decode(*item, to.*field.pointer);
    });
  } else if constexpr (codec::Quantity<T>) {
    to = T(from.to_number<decltype(to.count())>());
  } else if constexpr (codec::Word<T>) {
    to = T(std::string(from.as_string()));
  } else if constexpr (std::is_same_v<T, bool>) {
    to = from.as_bool();
  } else if constexpr (std::is_arithmetic_v<T>) {
    to = from.to_number<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    to = from.as_string();
  } else if constexpr (std::is_same_v<T, json::object>) {
    to = from.as_object();
  } else {
    to = from;
  }
}

template <class T>
T decoded(const json::value& from) {
  T result{};
  decode(from, result);
  return result;
}

}  // namespace engine
