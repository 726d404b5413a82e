#include "value_text.hpp"

#include <engine_sdk/json_writer.hpp>

namespace command {
namespace {

using engine_sdk::JsonWriter;

void write(JsonWriter& writer, const engine_sdk::Value& value) {
  switch (value.kind()) {
    case ENGINE_VALUE_NONE: writer.out += "null"; break;
    case ENGINE_VALUE_BOOL: writer.out += value.boolean() ? "true" : "false"; break;
    case ENGINE_VALUE_INTEGER: writer.out += std::to_string(value.integer()); break;
    case ENGINE_VALUE_NUMBER: writer.out += number_text(value.number()); break;
    case ENGINE_VALUE_STRING: writer.string(value.string()); break;
    default:
      const bool is_table = value.kind() == ENGINE_VALUE_TABLE;
      const auto keys = value.keys();
      writer.items(is_table ? "{}" : "[]", value.size(), [&](size_t index) {
        if (is_table) writer.key(keys[index]);
        write(writer, value.at(index));
      });
  }
}

}  // namespace

// argparse takes -1e-05 for an option, and -0.00001 for a number.
std::string number_text(double number) { return engine_sdk::json_number(number, number < 0); }

std::string plain_text(const engine_sdk::Value& value) {
  return value.kind() == ENGINE_VALUE_STRING ? value.string() : json_text(value);
}

std::string json_text(const engine_sdk::Value& value) {
  JsonWriter writer{JsonWriter::Layout::spaced};
  write(writer, value);
  return std::move(writer.out);
}

}  // namespace command
