#include <png.h>

#include <random>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

constexpr uint32_t width = 128;
constexpr uint32_t height = 64;

struct Patch {
  std::string name;
  std::array<uint32_t, 4> edges{};
};

std::string object(const Patch& patch) {
  const auto [left, top, right, bottom] = patch.edges;
  return fmt(
      "<object><name>{}</name>\n<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></"
      "object>\n",
      patch.name, left, top, right, bottom);
}

/// Writes a VOC folder whose images each have a red or a green rectangle, and gives those.
std::vector<Patch> write_scenes(const Sandbox& box, const std::string& folder, int count, unsigned seed = 0) {
  std::mt19937 random(seed);
  const auto up_to = [&](uint32_t most) { return static_cast<uint32_t>(random() % (most + 1)); };
  std::vector<Patch> patches(static_cast<size_t>(count));
  for (int number = 0; number < count; ++number) {
    const uint32_t across = 32 + up_to(16);
    const uint32_t down = 32 + up_to(16);
    const uint32_t left = up_to(width - across);
    const uint32_t top = up_to(height - down);
    std::vector<uint8_t> pixels(size_t{3} * width * height);
    for (uint32_t at = 0; at < across * down; ++at)
      pixels[(3 * (((top + (at / across)) * width) + left + (at % across))) + (number % 2)] = 255;
    png_image image{.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_RGB};
    std::string bytes(4096, '\0');
    png_alloc_size_t size = bytes.size();
    REQUIRE(png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) != 0);
    patches[number] = {number % 2 == 0 ? "=red" : "green, dark", {left + 1, top + 1, left + across, top + down}};
    box.write(fmt("{}/JPEGImages/{:03}.png", folder, number), bytes.substr(0, size));
    box.write(fmt("{}/Annotations/{:03}.xml", folder, number),
              "<annotation>\n" + object(patches[number]) + "</annotation>");
  }
  return patches;
}

/// Ends inside [fit].
std::string detector(const std::string& data = "", const std::string& model = "") {
  return fmt(
      "[model]\nplugin = 'efficientdet'\nimage_size = '64x40'\nwidth = 0.1\ndepth = 0.1\nfpn_channels = "
      "16\nfpn_repeats = "
      "1\nhead_repeats = 1\nanchor_scale = 2.0\nbatch_norm_momentum = 0.8\n{}\n[data]\nsource = "
      "'voc'\n{}\n[fit]\nbatch_size = 8\n",
      model, data);
}

TEST_CASE("efficientdet finds rectangles, and says where they are in the image's own pixels", "[torch]") {
  DataBox box;
  write_scenes(box, "voc", 240);
  const auto truth = write_scenes(box, "held", 20, 1);
  const Json run =
      box.run(detector("validation = 'held'\ntest = 'held'\naugment = { scale = [0.9, 1.1] }", "max_level = 5") +
              "epochs = 5\nmonitor = 'val_map'\n[optimizer]\ntype = 'adam'\nlearning_rate = 0.02" +
              callback("learning_rate_scheduler", "schedule = 'cosine'\ninterval = 'batch'"));
  const Json best = run["best"]["metrics"]["val_map"];
  CHECK(best.number() > 0.8);

  fs::remove_all(box.dir() / "voc");
  CHECK(box.json({"evaluate", "1"}).at(0)["metrics"]["test_map"] == best);
  const Words lines = split(box.predict("1", "held/JPEGImages", {"--set", "model.max_detections=1"}), '\n');
  CHECK(lines.at(0) == "file,class,score,xmin,ymin,xmax,ymax");
  int right = 0;
  for (size_t number = 0; number < truth.size(); ++number) {
    const std::string start = fmt("{:03}.png,{},", number, number % 2 == 0 ? "'=red" : R"("green, dark")");
    const auto line = std::ranges::find_if(lines, [&](const std::string& one) { return one.starts_with(start); });
    if (line == lines.end()) continue;
    const Words cells = split(line->substr(start.size()), ',');
    const auto is_near = [&](size_t edge) {
      return std::abs(std::stod(cells.at(1 + edge)) - truth[number].edges.at(edge)) < 10;
    };
    right += is_near(0) && is_near(1) && is_near(2) && is_near(3) ? 1 : 0;
  }
  CHECK(right >= 15);
  box.json({"predict", "1", "--data", "held/JPEGImages/000.png", "--out", "out.npy"});
  CHECK(contains(read_file(box.dir() / "out.npy"), "(1, 100, 6"));
}

TEST_CASE("the example is D0, with the published number of parameters, and saves every N batches", "[torch]") {
  Sandbox box(two_cpus);
  write_scenes(box, "voc", 3);
  const Json run = box.run(fmt("extends = '{}'\nmodel = {{ classes = 90, image_size = 32 }}\n"
                               "data = {{ source = 'voc', validation = 'voc' }}\nfit = {{ epochs = 2 }}\n"
                               "resources = {{ device = 'cpu', threads = 1 }}",
                               (source_directory() / "experiments/large/efficientdet.toml").string()),
                           {"--set", "callbacks.model_checkpoint.save_freq=2"});
  CHECK(run["devices"].size() == 2);
  CHECK(fs::exists(folder_of(run) / "step-000002.safetensors"));
  SafetensorsReader weights(folder_of(run) / "weights.safetensors");
  uint64_t parameters = 0;
  for (const engine_array* array : weights.arrays_under("")) {
    if (array != nullptr && array->dtype == ENGINE_DTYPE_F32 && !contains(array->name, ".running_"))
      parameters += array->bytes / sizeof(float);
  }
  CHECK(parameters == 3'880'067);
}

TEST_CASE("efficientdet trains on two devices, and resumes to the same bytes", "[torch][any-libtorch]") {
  Sandbox box(two_cpus);
  write_scenes(box, "voc", 24);
  // One image has another size, so the worst batch is rehearsed, and at another step after the resume.
  fs::copy(source_directory() / "experiments/own-data/shapes/disc/00.png", box.dir() / "voc/JPEGImages/0.png");
  box.write("voc/Annotations/0.xml", "<annotation/>");
  const std::string experiment = detector("validation_split = 0.2") + "epochs = 3\n[resources]\nreplicas = 2" +
                                 callback("stop_at_step", "step = 2");
  const Json whole = box.run(experiment + "enabled = false");
  CHECK(whole["devices"].size() == 2);
  box.run(experiment, {}, 3);
  box.json({"resume", "2"});
  CHECK(weights_of(box.wait("2")) == weights_of(whole));
  CHECK(timeless(box.json({"metrics", "2"})) == timeless(box.json({"metrics", "1"})));
  CHECK(weights_of(box.run(experiment + "enabled = false", {"--set", "fit.recompute=true"})) == weights_of(whole));
}

TEST_CASE("VOC annotations are read as their tools write them", "[torch]") {
  Sandbox box;
  const auto patches = write_scenes(box, "voc", 3);
  const std::string plain = weights_of(box.run(detector()));
  const auto [left, top, right, bottom] = patches[0].edges;
  fs::create_directories(box.dir() / "flat");
  for (const char* inner : {"Annotations", "JPEGImages"}) fs::copy(box.dir() / "voc" / inner, box.dir() / "flat");
  fs::rename(box.dir() / "flat/000.png", box.dir() / "flat/first one.JPG");
  box.write("flat/._000.xml", "not XML");
  box.write(
      "flat/000.xml",
      fmt("\uFEFF<?xml version='1.0'?>\r\n<annotation verified='yes'><filename>C:\\photos\\first one.JPG</filename>"
          "<size><width>0</width><height>0</height></size><object><part><name>hand</name></part>"
          "<bndbox><ymax>{}.0</ymax><xmax> {} </xmax><xmin>{}</xmin><ymin>{}</ymin></bndbox>"
          "<name>\r\n  &#61;red\r\n</name><difficult>False</difficult></object></annotation>",
          bottom, right, left, top));
  CHECK(weights_of(box.run(detector(), {"--set", "data.source=flat"})) == plain);
  box.write("voc/ImageSets/Main/a.txt", "\uFEFF000\r\n\r\n001 \r\n");
  box.write("voc/ImageSets/Main/b.txt", "002");
  const Words lists{"--set", "data.source=['voc/ImageSets/Main/a.txt', 'voc/ImageSets/Main/b.txt']"};
  CHECK(weights_of(box.run(detector(), lists)) == plain);
}

TEST_CASE("a VOC folder's faults are named, with their file and line", "[torch]") {
  DataBox box;
  write_scenes(box, "voc", 2);
  box.write("a.toml", detector());
  const auto with = [&](const std::string& setting) { return box.error_of({"check", "a.toml", "--set", setting}); };
  CHECK(contains(with("model.image_size=512x"), "1920x880"));
  CHECK(contains(with("model.classes=['=red']"), "001.xml, line 2: 'green, dark' is not one of"));
  CHECK(contains(with("model.classes=1"), "the data has more than that: 2"));
  CHECK(contains(with("data.source=."), "there is no .xml file here"));
  CHECK(contains(with("data.source=" + box.write("voc/ImageSets/Main/a.txt", "000\n007\n")), "a.txt, line 2"));

  const auto refusal = [&](const std::string& inside) {
    box.write("voc/Annotations/001.xml", "<annotation>\n" + inside + "</annotation>");
    return box.error_of({"check", "a.toml"});
  };
  const std::string good = object({"a", {5, 6, 70, 8}});
  CHECK(contains(refusal(good + "<object>"), "001.xml, line 4: it is not XML"));
  CHECK(contains(refusal(replace_all(good, "70", "7,5")), "line 3: <xmax> must be a number"));
  CHECK(contains(refusal(replace_all(good, "70", "nan")), "<xmax> must be a number"));
  CHECK(contains(refusal(replace_all(good, "ymin", "top")), "has no <ymin>"));
  CHECK(contains(refusal(replace_all(good, ">a<", ">caf\xE9<")), "UTF-8"));
  CHECK(contains(refusal(object({"a", {50, 6, 7, 8}})), "ends before it begins"));
  CHECK(contains(refusal(object({"a", {200, 6, 300, 8}})), "outside its image of 128x64"));
  CHECK(contains(refusal("<size><width>64</width><height>128</height></size>"), "resized or turned"));
  CHECK(contains(refusal(std::string(size_t{17} << 20U, ' ')), "16 MiB"));
  box.write("voc/JPEGImages/001.png", "GIF89a");
  CHECK(contains(refusal(good), "neither a PNG nor a JPEG"));
  fs::remove(box.dir() / "voc/JPEGImages/001.png");
  CHECK(contains(refusal(good), "no image in"));
}

}  // namespace
}  // namespace engine::test
