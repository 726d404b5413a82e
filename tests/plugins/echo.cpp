// A model without libtorch that shows what it is given: it prints its data, and predicts its first input.
#include <cstdio>
#include <engine_sdk/model.hpp>
#include <filesystem>
#include <thread>

namespace {

using namespace engine_sdk;

float element(const engine_array& array, int64_t index) {
  if (array.dtype == ENGINE_DTYPE_U8) return static_cast<const uint8_t*>(array.data)[index];
  if (array.dtype == ENGINE_DTYPE_I32) return static_cast<float>(static_cast<const int32_t*>(array.data)[index]);
  if (array.dtype == ENGINE_DTYPE_I64) return static_cast<float>(static_cast<const int64_t*>(array.data)[index]);
  return static_cast<const float*>(array.data)[index];
}

int64_t row_size(const engine_array& array) {
  int64_t size = 1;
  for (uint32_t axis = 1; axis < array.rank; ++axis) size *= array.shape[axis];
  return size;
}

class Echo {
 public:
  static Params sections() {
    return {param::table("model", "",
                         {param::string("loss", "Only tells the data what its targets are for"),
                          param::path("slow_while", "It dawdles over each batch while this file is there")})};
  }
  static uint64_t flags() { return ENGINE_MODEL_USES_DATA; }
  static std::vector<std::string> outputs(Host /*host*/) { return {"echo"}; }

  explicit Echo(Host host) : host_(host) {
    std::vector<std::string> names = host.input_names();
    names.emplace_back("target");
    for (const char* split : {"train", "validation", "test"}) {
      for (const auto& name : names) {
        const engine_array* array = host.data(split, name.c_str());
        if (array == nullptr) continue;
        std::printf("%s.%s:", split, name.c_str());
        for (int64_t index = 0; index < std::min<int64_t>(array->shape[0] * row_size(*array), 100); ++index)
          std::printf(" %.4g", element(*array, index));
        std::printf("\n");
      }
    }
  }

  Plan plan() const { return {1, 1}; }
  uint32_t step(uint32_t /*phase*/) { return ENGINE_STEPPED; }
  void metrics(uint32_t /*phase*/, const MetricSink& sink) const { sink.put("loss", 0); }
  void save(uint32_t /*part*/, const Writer& writer) const { writer.text("nothing", "0"); }
  void load(uint32_t /*part*/, const Reader& reader) const { reader.text("nothing"); }

  void predict(const std::string& output, int64_t first_row, int64_t rows, const Writer& writer) const {
    if (const Value file = host_.experiment()["model"]["slow_while"];
        file.exists() && std::filesystem::exists(file.string()))
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const engine_array& input = *host_.data("predict", host_.input_names().front().c_str());
    const std::vector<int64_t> shape{rows, row_size(input)};
    std::vector<float> values(rows * shape[1]);
    for (int64_t index = 0; float& value : values) value = element(input, (first_row * shape[1]) + index++);
    writer.array(output, ENGINE_DTYPE_F32, shape, values.data(), values.size() * sizeof(float));
  }

 private:
  Host host_;
};

}  // namespace

ENGINE_MODEL(Echo, "echo", "Shows its data")
