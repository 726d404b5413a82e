// The only file that includes Beast, which is slow to compile.
#include "ui/server.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <csignal>

#include "loop/system_loop.hpp"
#include "text/format.hpp"
#include "ui/auth.hpp"
#include "ui/page.hpp"
#include "ui/relay.hpp"

namespace engine::ui {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;
using asio::use_awaitable;
using asio::ip::tcp;
using Request = http::request<http::empty_body>;
using Response = http::response<http::string_body>;
using WebSocket = beast::websocket::stream<tcp::socket, false>;

constexpr uint16_t usual_port = 8642;
constexpr Seconds patience{20};
constexpr size_t longest_request = size_t{64} << 10U;

Response response(http::status status, const char* type, std::string body, const char* may_load = "") {
  Response made(status, 11, std::move(body));
  made.set(http::field::content_type, fmt("{}; charset=utf-8", type));
  made.set(http::field::cache_control, "no-store");
  made.set("Content-Security-Policy",
           fmt("default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src data:; {}",
               may_load));
  made.set("Cross-Origin-Resource-Policy", "same-origin");
  made.set("Referrer-Policy", "no-referrer");
  made.set("X-Content-Type-Options", "nosniff");
  made.keep_alive(false);
  made.prepare_payload();
  return made;
}

Response answer(const Request& request, std::string_view path, AuthResult auth, const std::string& token) {
  using enum http::status;
  if (auth == AuthResult::no_token && path == "/")
    return response(forbidden, "text/html", std::string(page::locked),
                    "script-src 'unsafe-inline'; style-src 'unsafe-inline'");
  if (auth != AuthResult::accepted)
    return response(forbidden, "text/plain", "Open the address that `engine ui` printed.\n");
  if (request.method() != http::verb::get) return response(method_not_allowed, "text/plain", "Only GET is served.\n");
  if (path == "/app.js") return response(ok, "text/javascript", std::string(page::script));
  if (path == "/app.css") return response(ok, "text/css", std::string(page::style));
  if (path != "/") return response(not_found, "text/plain", "There is no such page.\n");
  return response(ok, "text/html", replace_all(std::string(page::html), "{token}", token),
                  "script-src 'self'; style-src 'self'; connect-src 'self'");
}

Task<> pass_requests(std::shared_ptr<WebSocket> page, std::shared_ptr<Relay> relay) {
  try {
    for (beast::flat_buffer buffer;; buffer.clear()) {
      co_await page->async_read(buffer, use_awaitable);
      relay->from_page(std::string(static_cast<const char*>(buffer.data().data()), buffer.size()));
    }
  } catch (const std::exception&) {
    relay->close();  // The page has gone, or is not ours.
  }
}

Task<> converse(Loop& loop, tcp::socket socket, Request request) {
  const auto page = std::make_shared<WebSocket>(std::move(socket));
  page->read_message_max(longest_request);
  page->auto_fragment(false);
  co_await page->async_accept(request, use_awaitable);
  std::shared_ptr<Relay> relay;
  json::object greeting{{"event", "hello"}};
  try {
    relay = co_await Relay::open(loop, query_value(request.target(), "start") == "1");
    loop.spawn(pass_requests(page, relay));
  } catch (const std::exception& error) {
    greeting = {{"event", "absent"}, {"message", error.what()}};
  }
  std::optional<std::string> batch = "[" + dump_json(greeting, JsonStyle::strict) + "]";
  while (batch) {
    co_await page->async_write(asio::buffer(*batch), use_awaitable);
    batch.reset();
    if (relay) batch = co_await relay->for_page();
  }
  page->next_layer().close();
}

Task<> attend(Loop& loop, tcp::socket socket, std::string token) {
  try {
    socket.set_option(tcp::no_delay(true));
    Alarm deadline(loop);
    deadline.set(patience, [&socket] { socket.close(); });
    beast::flat_buffer buffer;
    http::request_parser<http::empty_body> parser;
    // Other programs on localhost leave cookies.
    parser.header_limit(longest_request);
    co_await http::async_read_header(socket, buffer, parser, use_awaitable);
    Request request = parser.release();
    const std::string_view target = request.target();
    const std::string_view path = target.substr(0, target.find('?'));
    const AuthResult auth = authenticate({target, request[http::field::host], request[http::field::origin]}, token);
    if (auth == AuthResult::accepted && path == "/socket" && beast::websocket::is_upgrade(request)) {
      deadline.cancel();
      co_await converse(loop, std::move(socket), std::move(request));
      co_return;
    }
    Response reply = answer(request, path, auth, token);
    co_await http::async_write(socket, reply, use_awaitable);
    // Closing with a body unread would reset the connection, and lose the reply.
    socket.shutdown(tcp::socket::shutdown_send);
    for (;;) co_await socket.async_read_some(buffer.prepare(4096), use_awaitable);
  } catch (const boost::system::system_error&) {
    co_return;  // It has hung up, or it does not speak HTTP.
  }
}

Task<> accept(Loop& loop, tcp::acceptor& listener, std::string token) {
  for (;;) {
    co_await listener.async_wait(tcp::acceptor::wait_read, use_awaitable);
    boost::system::error_code error;
    tcp::socket socket = listener.accept(error);
    if (error) {
      co_await loop.sleep(Seconds(0.05));
    } else {
      loop.spawn(attend(loop, std::move(socket), token));
    }
  }
}

boost::system::error_code listen_on(tcp::acceptor& listener, uint16_t port) {
  boost::system::error_code error;
  listener.close();
  listener.open(tcp::v4());
  listener.set_option(tcp::acceptor::reuse_address(true));
  listener.non_blocking(true);
  listener.bind({asio::ip::address_v4::loopback(), port}, error);
  if (!error) listener.listen(tcp::acceptor::max_listen_connections, error);
  return error;
}

}  // namespace

void serve(std::optional<uint16_t> port, const std::function<void(const std::string& url, uint16_t port)>& on_ready) {
  SystemLoop loop;
  tcp::acceptor listener(loop.context());
  uint16_t tried = port.value_or(usual_port);
  while (const auto error = listen_on(listener, tried)) {
    if (port || tried > usual_port + 100)
      throw std::runtime_error(
          fmt("cannot listen on port {}: {}. Choose another with --port.", tried, error.message()));
    ++tried;
  }
  asio::signal_set signals(loop.context(), SIGINT, SIGTERM);
  signals.async_wait([&](const boost::system::error_code&, int) { loop.stop(); });
  const std::string token = new_token();
  const uint16_t taken = listener.local_endpoint().port();
  loop.spawn(accept(loop, listener, token));
  on_ready(fmt("http://127.0.0.1:{}/?token={}", taken, token), taken);
  loop.run();
}

}  // namespace engine::ui
