#include <netinet/in.h>
#include <sys/socket.h>

#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "support/python.hpp"
#include "support/views.hpp"

namespace engine::test {
namespace {

/// `engine ui`, on a port of its own.
struct Site {
  explicit Site(const Sandbox& box) : process(box.start({"ui", "--port", "0", "--json"})) {
    eventually("the page is served", [&] { return process.output_so_far().ends_with("}\n"); });
    const Json said(parse_json(process.output_so_far()));
    if (contains(said.text(), "without its web page")) SKIP("the engine was built without its web page");
    url = said["url"].text();
    token = url.substr(url.find('=') + 1);
    port = said["port"].text();
    host = "127.0.0.1:" + port;
  }

  Fd send(const std::string& bytes) const {
    Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(std::stoi(port))), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    write_all(socket.get(), bytes, "the socket");
    return socket;
  }

  std::string upgrade(const std::string& query, const std::string& named_host, const std::string& origin) const {
    return fmt(
        "GET /socket?{} HTTP/1.1\r\nHost: {}\r\nOrigin: {}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
        query, named_host.empty() ? host : named_host, origin.empty() ? "http://" + host : origin);
  }

  Process process;
  std::string url;
  std::string token;
  std::string port;
  std::string host;
};

/// Up to `awaited`, or to the end of the stream.
std::string heard(const Fd& socket, const std::string& awaited = "") {
  std::string text;
  while ((awaited.empty() || !contains(text, awaited)) && read_some(socket.get(), text)) {
  }
  return text;
}

/// A short WebSocket message, under a mask of zeros.
std::string frame(const std::string& text) {
  return std::string{'\x81', static_cast<char>(0x80U | text.size()), 0, 0, 0, 0} + text;
}

}  // namespace

TEST_CASE("the page's server gives nothing away without its token, or to another host or origin") {
  Sandbox box;
  const std::string id = box.submit(falling("secret"));
  Site site(box);
  const std::string with_token = "token=" + site.token;
  const std::string stop = frame(R"({"id": 1, "op": "stop", "targets": ["1"]})");
  const auto get = [&](const std::string& target, const std::string& headers) {
    return fmt("GET {} HTTP/1.1\r\n{}\r\n", target, headers);
  };
  const std::string own_host = fmt("Host: {}\r\n", site.host);

  for (const std::string& request :
       {get("/", own_host), get("/app.js", own_host), get("/?token=", own_host),
        get("/?" + with_token.substr(0, with_token.size() - 1), own_host), get("/?x" + with_token, own_host),
        get("/?" + with_token, ""), get("/?" + with_token, "Host: rebound.example:" + site.port + "\r\n"),
        get("/?" + with_token, "Host: localhost.example\r\n"),
        get("/?" + with_token, own_host + "Origin: http://other.example\r\n"),
        "POST /socket HTTP/1.1\r\n" + own_host + "Content-Length: 2\r\n\r\n{}", site.upgrade("", "", "") + stop,
        site.upgrade(with_token, "", "null") + stop, site.upgrade(with_token, "", "http://127.0.0.1:1") + stop,
        site.upgrade(with_token, "rebound.example", "http://rebound.example") + stop}) {
    CAPTURE(request);
    const std::string reply = heard(site.send(request));
    CHECK(reply.starts_with("HTTP/1.1 403"));
    CHECK_FALSE((contains(reply, "secret") || contains(reply, site.token)));
  }
  CHECK(heard(site.send("\x16\x03\x01 not HTTP\r\n\r\n")).empty());
  CHECK(box.once_at_step(id)["state"] == "running");
  CHECK(contains(read_file("/proc/net/tcp"), fmt(" 0100007F:{:04X} 00000000:0000 0A", std::stoi(site.port))));

  const std::string page = heard(site.send(get("/?" + with_token, "Host: localhost:9\r\n")));
  CHECK(page.starts_with("HTTP/1.1 200"));
  CHECK(contains(page, "frame-ancestors 'none'"));
  CHECK(heard(site.send(get("/../engine.db?" + with_token, own_host))).starts_with("HTTP/1.1 404"));

  // The same message does stop it when it comes as it should. Even then, only what the page needs is passed on.
  const Fd socket = site.send(site.upgrade(with_token, "", ""));
  CHECK(heard(socket, "hello").starts_with("HTTP/1.1 101"));
  write_all(socket.get(),
            frame(R"({"id": 2, "op": "shutdown"})") + frame(R"({"id": 3, "op": "devices", "disable": "cpu"})") + stop,
            "the socket");
  CHECK(contains(heard(socket, "cannot ask"), "the page cannot ask for 'shutdown'"));
  CHECK(box.wait(id, 3)["state"] == "stopped");
  CHECK(box.json({"devices"}).at(0)["enabled"] == "true");

  CHECK(contains(box.engine({"ui", "--port", site.port}).err, "Choose another with --port"));
  CHECK(box.engine({"ui", "--port", "65536"}).status == 2);
  site.process.signal(SIGINT);
  CHECK(site.process.wait().status == 0);
}

TEST_CASE("the page is given no file from outside a run's folder") {
  Sandbox box;
  box.write(".env", "TOKEN=secret");
  box.run(script(box, fmt("import os; os.symlink('{}', 'link.txt'); open('own.txt', 'w').write('its own')",
                          (box.dir() / ".env").string())));
  const Site site(box);
  const Fd socket = site.send(site.upgrade("start=1&token=" + site.token, "", ""));
  heard(socket, R"("id":0)");
  const auto answer_for = [&](const std::string& path) {
    write_all(socket.get(), frame(fmt(R"({{"id":1,"op":"file","targets":["1"],"path":"{}"}})", path)), "the socket");
    return heard(socket, "}}]");
  };
  CHECK(contains(answer_for("work/own.txt"), "its own"));
  for (const std::string& path : Words{"work/link.txt", "../../.env", box.dir() / ".env"})
    CHECK(contains(answer_for(path), "has no file"));
}

TEST_CASE("a page that reads nothing, or a frozen engine ui, holds up no run") {
  Sandbox box;
  const Site site(box);
  const Fd socket = site.send(site.upgrade("start=1&token=" + site.token, "", ""));
  heard(socket, "hello");
  if (GENERATE(false, true)) site.process.signal(SIGSTOP);
  CHECK(box.run(replay("loss = [1.0]", 3000))["epoch"] == 3000);
}

}  // namespace engine::test
