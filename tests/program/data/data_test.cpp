#include <arpa/inet.h>
#include <sys/socket.h>

#include <thread>

#include "support/experiments.hpp"

namespace engine::test {
namespace {

std::string idx(char type, const std::vector<uint32_t>& shape, const std::string& data) {
  std::string bytes{0, 0, type, static_cast<char>(shape.size())};
  for (const uint32_t extent : shape) {
    const uint32_t big = htonl(extent);
    bytes.append(reinterpret_cast<const char*>(&big), sizeof big);
  }
  return bytes + data;
}

/// A sandbox with an empty cache, and no system copy of any data.
class Library : public Sandbox {
 public:
  Library() {
    environment["XDG_CACHE_HOME"] = dir() / "cache";
    environment["XDG_DATA_DIRS"] = dir() / "share";
  }

  /// Dark images are of class 0, and bright ones of class 1.
  void write_pair(const std::string& prefix, uint32_t rows) const {
    std::string images;
    std::string labels;
    for (uint32_t row = 0; row < rows; ++row) {
      images.append(4, row % 2 == 0 ? '\x10' : '\xF0');
      labels += static_cast<char>(row % 2);
    }
    write(prefix + "-images-idx3-ubyte", idx(8, {rows, 2, 2}, images));
    write(prefix + "-labels-idx1-ubyte", idx(8, {rows}, labels));
  }

  Words check(const std::string& source) const {
    return {"check", write("a.toml", network(mlp_layers(4), "", 0.3)), "--set", "data.source=" + source};
  }
  Json shapes(const std::string& source) const { return json(check(source)).at(0)["data"]; }
  std::string refusal(const std::string& source, int status = 2) const {
    return json(check(source), status)["error"]["message"].text();
  }
};

TEST_CASE("an IDX folder's t10k pair is the test split or, alone, the training data", "[torch]") {
  const Library box;
  box.write_pair("set/t10k", 10);
  CHECK(box.shapes("set").text().starts_with(
      R"({"train.input":[7,1,2,2],"train.target":[7],"validation.input":[3,1,2,2],"validation.target":[3],"files")"));
  box.write_pair("set/train", 20);
  fs::rename(box.dir() / "set/train-images-idx3-ubyte", box.dir() / "set/TRAIN-images.idx3-ubyte");
  CHECK(box.shapes("set")["train.input"] == "[14,1,2,2]");
  CHECK(box.shapes("set")["test.input"] == "[10,1,2,2]");
}

TEST_CASE("data is decoded once, and again when it changes", "[torch]") {
  const Library box;
  box.write_pair("set/train", 10);
  CHECK(contains(box.engine(box.check("set")).err, "Decoding"));
  CHECK(box.engine(box.check("set")).err.empty());
  box.write_pair("set/train", 20);
  CHECK(box.shapes("set")["train.target"] == "[14]");
}

TEST_CASE("two classes can be learnt with binary cross-entropy", "[torch]") {
  Library box;
  box.write_pair("set/train", 100);
  const Json run = box.run(network("{ type = 'flatten' }, { type = 'dense', units = 1 }", "epochs = 40", 0.3) +
                               "[optimizer]\nlearning_rate = 0.1",
                           {"--set", "data.source=set", "--set", "model.loss=binary_cross_entropy"});
  CHECK(run["metrics"]["val_accuracy"] == 1);
}

TEST_CASE("bad IDX data is refused by name", "[torch]") {
  const Library box;
  const auto with_images = [&](const std::string& bytes) {
    box.write_pair("set/train", 10);
    box.write("set/train-images-idx3-ubyte", bytes);
    const std::string message = box.refusal("set");
    CHECK(contains(message, "train-images-idx3-ubyte"));
    return message;
  };
  CHECK(contains(with_images("<html>"), "not an IDX file"));
  CHECK(contains(with_images(idx(8, {10, 2, 2}, "short")), "cut short"));
  CHECK(contains(with_images(idx(8, {4'000'000'000, 4'000'000'000, 9}, "")), "impossible size"));
  CHECK(contains(with_images(idx(8, {10, 1, 1}, std::string(11, 'x'))), "more than"));
  CHECK(contains(with_images(idx(8, {9, 1, 1}, std::string(9, 'x'))), "has 9 rows"));
  fs::remove(box.dir() / "set/train-labels-idx1-ubyte");
  CHECK(contains(box.refusal("set"), "lacks train-labels-idx1-ubyte"));
  CHECK(contains(box.refusal("."), "holds no PNG or JPEG images, .npy files or IDX files"));
}

/// Serves the files of one folder on loopback, under any path.
class FileServer {
 public:
  explicit FileServer(fs::path folder)
      : folder_(std::move(folder)), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(::listen(listener_.get(), 8) == 0);
    ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    url = fmt("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::jthread([this] { serve(); });
  }
  FileServer(const FileServer&) = delete;
  FileServer& operator=(const FileServer&) = delete;
  ~FileServer() { ::shutdown(listener_.get(), SHUT_RDWR); }

  std::string url;

 private:
  void serve() const {
    while (const Fd client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      std::string request;
      while (!contains(request, "\r\n\r\n") && read_some(client.get(), request)) {
      }
      const auto body = try_read_file(folder_ / fs::path(split(request, ' ').at(1)).filename());
      const std::string reply = fmt("HTTP/1.0 {}\r\n\r\n{}", body ? "200 OK" : "404 Not Found", body.value_or(""));
      ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  fs::path folder_;
  Fd listener_;
  std::jthread thread_;
};

TEST_CASE("a known name is found in the cache, then a system copy, then by a checksummed download", "[torch]") {
  const Environment ours = current_environment();
  const std::string cache =
      ours.contains("XDG_CACHE_HOME") ? ours.at("XDG_CACHE_HOME") : variable(ours, "HOME") + "/.cache";
  const fs::path genuine = fs::path(cache) / "engine/datasets/fashion-mnist";
  if (!fs::exists(genuine)) SKIP("Fashion-MNIST is not in the cache, so there is nothing to serve");
  Library box;
  box.environment["no_proxy"] = "127.0.0.1";
  const FileServer server(box.dir() / "served");
  box.environment["ENGINE_DATA_MIRROR"] = server.url;
  CHECK(contains(box.refusal("fashion-mnist", 1), "404"));

  fs::copy(genuine, box.dir() / "served");
  CHECK(contains(box.refusal("mnist", 1), "checksum"));
  CHECK(fs::is_empty(box.dir() / "cache/engine/datasets/mnist"));

  box.write_pair("share/datasets/fashion-mnist/train", 10);
  box.write_pair("share/datasets/fashion-mnist/t10k", 10);
  CHECK(box.shapes("fashion-mnist")["train.target"] == "[7]");
  fs::rename(box.dir() / "share", box.dir() / "hidden");
  CHECK(box.shapes("fashion-mnist")["train.input"] == "[42000,1,28,28]");
  fs::rename(box.dir() / "hidden", box.dir() / "share");
  fs::remove_all(box.dir() / "served");
  CHECK(box.shapes("fashion-mnist")["test.input"] == "[10000,1,28,28]");
}

}  // namespace
}  // namespace engine::test
