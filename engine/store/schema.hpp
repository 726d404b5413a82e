#pragma once

#include "store/sqlite.hpp"

namespace engine {

/// Brings a database up to this version. One from a newer version is refused, untouched.
void migrate(Sqlite& database, const std::string& file);

}  // namespace engine
