#include "ui/auth.hpp"

#include <random>

#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine::ui {
namespace {

/// With any port, since a tunnel may arrive from another.
bool is_loopback(std::string_view host) {
  if (const size_t colon = host.find_last_not_of("0123456789"); colon != std::string_view::npos && host[colon] == ':')
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || lowercase(host) == "localhost";
}

}  // namespace

std::string new_token() {
  std::random_device random("/dev/urandom");
  return fmt("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string query_value(std::string_view target, std::string_view key) {
  const size_t mark = target.find('?');
  if (mark == std::string_view::npos) return "";
  for (const std::string& pair : split(target.substr(mark + 1), '&')) {
    if (pair.starts_with(fmt("{}=", key))) return pair.substr(key.size() + 1);
  }
  return "";
}

AuthResult authenticate(const Credentials& request, std::string_view token) {
  if (!is_loopback(request.host) || (!request.origin.empty() && request.origin != fmt("http://{}", request.host)))
    return AuthResult::foreign;
  // By their hashes, so that the time that it takes tells nothing.
  return sha256(query_value(request.target, "token")) == sha256(token) ? AuthResult::accepted : AuthResult::no_token;
}

}  // namespace engine::ui
