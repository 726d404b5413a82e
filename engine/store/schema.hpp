#pragma once

#include <span>

#include "store/sqlite.hpp"

namespace engine {

struct SchemaStep {
  const char* sql = "";
  void (*convert)(Sqlite&) = nullptr;  ///< for records, which may hold a NaN that SQLite's JSON would lose
};

/// Step N takes a database from version N to N + 1.
std::span<const SchemaStep> schema_steps();

/// Opens a database, making it or bringing it up to date. One that is damaged or newer is refused, untouched.
Sqlite open_database(const std::string& file, std::span<const SchemaStep> steps = schema_steps());

}  // namespace engine
