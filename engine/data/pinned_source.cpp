#include "data/pinned_source.hpp"

#include "data/error.hpp"
#include "text/codec.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

struct SourceFacts {
  std::string stamp;
  bool has_validation = false;
  bool has_test = false;
  bool is_sorted = false;
  bool learns_from_rows = false;
};
BOOST_DESCRIBE_STRUCT(SourceFacts, (), (stamp, has_validation, has_test, is_sorted, learns_from_rows))

/// What `file` holds, which is `make`'s if it is the first to be asked.
std::string first_seen(const fs::path& file, const std::function<std::string()>& make) {
  if (auto kept = try_read_file(file)) return *kept;
  const std::string text = make();
  write_atomically(file, text);
  return text;
}

class PinnedSource final : public Source {
 public:
  PinnedSource(const fs::path& pins, std::string path, const json::value& options,
               std::function<std::unique_ptr<Source>()> open)
      : path_(std::move(path)),
        open_(std::move(open)),
        file_stamp_(first_seen(pins / sha256(path_), [&] { return file_stamp(path_); })) {
    decode_facts(first_seen(pins / sha256(path_ + dump_json(options)), [&] {
      const Source& source = real();
      return dump_json(encode(SourceFacts{source.stamp(), source.has(Part::validation), source.has(Part::test),
                                          source.is_sorted(), source.learns_from_rows()}));
    }));
  }

  std::string stamp() const override { return facts_.stamp; }
  bool has(Part part) const override {
    return part == Part::train || (part == Part::validation ? facts_.has_validation : facts_.has_test);
  }
  bool is_sorted() const override { return facts_.is_sorted; }
  bool learns_from_rows() const override { return facts_.learns_from_rows; }

  Preprocessing learn(const Partition& partition, Decoding& decoding) override {
    return unchanged().learn(partition, decoding);
  }
  void decode(Part part, const Preprocessing& preprocessing, bool to_predict, Decoding& decoding) override {
    unchanged().decode(part, preprocessing, to_predict, decoding);
  }

 private:
  void decode_facts(const std::string& text) { facts_ = decoded<SourceFacts>(parse_json(text)); }

  Source& real() {
    if (path_.starts_with('/') && file_stamp(path_) != file_stamp_) throw DataChanged(path_);
    if (!real_) real_ = open_();
    return *real_;
  }

  Source& unchanged() {
    if (real().stamp() != facts_.stamp) throw DataChanged(path_);
    return *real_;
  }

  std::string path_;
  std::function<std::unique_ptr<Source>()> open_;
  std::string file_stamp_;
  SourceFacts facts_;
  std::unique_ptr<Source> real_;
};

}  // namespace

std::unique_ptr<Source> open_pinned_source(const fs::path& pins, const std::string& path, const json::value& options,
                                           std::function<std::unique_ptr<Source>()> open) {
  return std::make_unique<PinnedSource>(pins, path, options, std::move(open));
}

}  // namespace engine
