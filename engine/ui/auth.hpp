#pragma once

#include <string>
#include <string_view>

namespace engine::ui {

/// 128 random bits, in hexadecimal.
std::string new_token();

struct Credentials {
  std::string_view target;  ///< "/app.js?token=..."
  std::string_view host;
  std::string_view origin;  ///< empty if the request has none
};

enum class AuthResult {
  accepted,
  foreign,  ///< by another name for this machine, as after DNS rebinding, or from another site's page
  no_token
};

AuthResult authenticate(const Credentials& request, std::string_view token);

/// A value in a target's query, not decoded. Empty if there is none.
std::string query_value(std::string_view target, std::string_view key);

}  // namespace engine::ui
