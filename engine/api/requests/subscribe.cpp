#include "api/request.hpp"

namespace engine {

Task<json::value> handle_subscribe(Request& request) {
  request.connection->subscribed = true;
  co_return json::object();
}

}  // namespace engine
