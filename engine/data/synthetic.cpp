#include "data/synthetic.hpp"

#include <engine_sdk/abi.h>

#include <random>

#include "data/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

class Synthetic final : public Source {
 public:
  explicit Synthetic(json::value settings) : settings_(std::move(settings)) {}

  std::string stamp() const override { return "synthetic"; }

  Preprocessing learn(const Partition& /*partition*/, Decoding& /*decoding*/) override {
    const json::value& shape = member(settings_, "shape");
    const bool bytes = text_of(member(settings_, "dtype")) == "uint8";
    Preprocessing preprocessing{.classes = decoded<int64_t>(member(settings_, "classes"))};
    for (const auto& [name, extents] : shape.is_object() ? shape.get_object() : json::object{{"input", shape}}) {
      if (name == "target" || name == "inputs" || name.empty())
        throw DataError("data.synthetic.shape", fmt("an input cannot be called '{}'.", std::string_view(name)));
      preprocessing.inputs.push_back(
          {name, bytes ? ENGINE_DTYPE_U8 : ENGINE_DTYPE_F32, decoded<Shape>(extents), bytes ? 1.0 / 255 : 1});
    }
    if (preprocessing.inputs.empty()) throw DataError("data.synthetic.shape", "it names no input.");
    preprocessing.target = Field{"target", preprocessing.classes > 0 ? ENGINE_DTYPE_I64 : ENGINE_DTYPE_F32};
    return preprocessing;
  }

  void decode(Part /*part*/, const Preprocessing& preprocessing, bool to_predict, Decoding& decoding) override {
    const auto rows = decoded<uint64_t>(member(settings_, "rows"));
    std::mt19937_64 random(decoded<uint64_t>(member(settings_, "seed")));
    for (const Field& field : preprocessing.inputs) fill(field, rows, random, decoding);
    if (to_predict || !preprocessing.target) return;
    if (preprocessing.classes == 0) {
      fill(*preprocessing.target, rows, random, decoding);
      return;
    }
    ArrayWriter& targets = decoding.add(*preprocessing.target);
    // In turn, so that even a few rows have every class.
    for (uint64_t row = 0; row < rows; ++row) targets.write_class(static_cast<int64_t>(row) % preprocessing.classes);
  }

 private:
  static void fill(const Field& field, uint64_t rows, std::mt19937_64& random, Decoding& decoding) {
    uint64_t total = 0;
    if (const uint64_t room = fs::space(cache_directory()).available;
        __builtin_mul_overflow(rows, field.row_bytes(), &total) || total > room) {
      throw DataError("data.synthetic", fmt("{} rows of {} do not fit in the {} that is free in {}.", rows,
                                            shape_text(field.shape), human(Bytes(room)), cache_directory().string()));
    }
    ArrayWriter& writer = decoding.add(field);
    std::vector<uint64_t> words(512);
    std::vector<float> numbers(1024);
    const char* chunk = field.dtype == ENGINE_DTYPE_U8 ? reinterpret_cast<const char*>(words.data())
                                                       : reinterpret_cast<const char*>(numbers.data());
    constexpr uint64_t chunk_size = 4096;
    for (uint64_t done = 0; done < total; done += chunk_size) {
      if (field.dtype == ENGINE_DTYPE_U8) {
        std::ranges::generate(words, std::ref(random));
      } else {
        std::ranges::generate(numbers, [&] { return static_cast<float>(random() >> 40U) * 0x1p-24F; });
      }
      writer.write({chunk, std::min(chunk_size, total - done)});
      decoding.progress(done, total);
    }
  }

  json::value settings_;
};

}  // namespace

std::unique_ptr<Source> open_synthetic(const ReadOptions& reading) {
  if (reading.synthetic.is_null()) {
    throw UsageError("synthetic data needs its shape: add synthetic = { shape = [1, 28, 28], rows = 1000 } to [data].");
  }
  return std::make_unique<Synthetic>(reading.synthetic);
}

}  // namespace engine
