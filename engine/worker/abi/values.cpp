#include "worker/abi/values.hpp"

#include <cmath>

#include "run/units.hpp"

namespace engine {
namespace {

const json::value& node(const engine_value* value) {
  static const json::value none;
  return value != nullptr ? *reinterpret_cast<const json::value*>(value) : none;
}

uint32_t kind_of(const engine_value* value) {
  switch (node(value).kind()) {
    case json::kind::null: break;
    case json::kind::bool_: return ENGINE_VALUE_BOOL;
    case json::kind::int64:
    case json::kind::uint64: return ENGINE_VALUE_INTEGER;
    case json::kind::double_: return ENGINE_VALUE_NUMBER;
    case json::kind::string: return ENGINE_VALUE_STRING;
    case json::kind::array: return ENGINE_VALUE_ARRAY;
    case json::kind::object: return ENGINE_VALUE_TABLE;
  }
  return ENGINE_VALUE_NONE;
}

int64_t integer_of(const engine_value* value) {
  if (const bool* flag = node(value).if_bool()) return *flag ? 1 : 0;
  return node(value).is_int64() ? node(value).get_int64() : 0;
}

double number_in(const engine_value* value) {
  const double number = quantity_of(node(value));
  return std::isnan(number) && !node(value).is_double() ? 0 : number;
}

size_t size_of(const engine_value* value) {
  if (const auto* array = node(value).if_array()) return array->size();
  return node(value).is_object() ? node(value).get_object().size() : 0;
}

const engine_value* element_at(const engine_value* value, size_t index) {
  if (index >= size_of(value)) return nullptr;
  return to_abi(node(value).is_array() ? &node(value).get_array()[index]
                                       : &node(value).get_object().begin()[index].value());
}

const char* key_at(const engine_value* value, size_t index) {
  return node(value).is_object() && index < size_of(value) ? node(value).get_object().begin()[index].key_c_str()
                                                           : nullptr;
}

}  // namespace

void provide_value_accessors(engine_host& host) {
  host.value_kind = kind_of;
  host.value_integer = integer_of;
  host.value_number = number_in;
  host.value_string = [](const engine_value* value) {
    return node(value).is_string() ? node(value).get_string().c_str() : nullptr;
  };
  host.value_size = size_of;
  host.value_at = element_at;
  host.value_key_at = key_at;
  host.value_get = [](const engine_value* value, const char* key) {
    return to_abi(node(value).is_object() && key != nullptr ? node(value).get_object().if_contains(key) : nullptr);
  };
}

}  // namespace engine
