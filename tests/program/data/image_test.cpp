#include <png.h>

// It needs <stdio.h>, which that includes.
#include <jpeglib.h>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

using Pixels = std::vector<uint8_t>;

std::string png(uint32_t height, uint32_t width, const Pixels& pixels, uint32_t format = PNG_FORMAT_GRAY) {
  png_image image{.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = format};
  std::string bytes(4096, '\0');
  png_alloc_size_t size = bytes.size();
  REQUIRE(png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) != 0);
  return bytes.substr(0, size);
}

/// 16 pixels wide and 8 high: black on the left, and 200 on the right.
std::string jpeg(char orientation = 1) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct writer{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&writer);
  std::string bytes(4096, '\0');
  auto* start = reinterpret_cast<unsigned char*>(bytes.data());
  unsigned long size = bytes.size();
  jpeg_mem_dest(&writer, &start, &size);
  writer.image_width = 16;
  writer.image_height = 8;
  writer.input_components = 1;
  writer.in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(&writer);
  jpeg_start_compress(&writer, TRUE);
  const std::string exif =
      std::string("Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0", 25) + orientation + std::string(6, '\0');
  jpeg_write_marker(&writer, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()), 32);
  Pixels line(8, 0);
  line.resize(16, 200);
  for (JSAMPROW row = line.data(); writer.next_scanline < 8;) jpeg_write_scanlines(&writer, &row, 1);
  jpeg_finish_compress(&writer);
  jpeg_destroy_compress(&writer);
  return bytes.substr(0, size);
}

TEST_CASE("a 16-bit PNG keeps its depth, beside one of 8") {
  DataBox box;
  // 257 and 514, and then one more of each, which a byte would lose.
  box.write("scans/a/deep.png", png(1, 4, {1, 1, 2, 2, 2, 1, 3, 2}, PNG_FORMAT_LINEAR_Y));
  box.write("scans/b/plain.png", png(1, 4, {0, 1, 2, 3}));
  CHECK(box.arrays("source = 'scans'\nscale = 'none'\nshuffle = false")["train.input"] ==
        "257 514 258 515 0 257 514 771");
}

TEST_CASE("a folder of images is read by class, resized, and without its stray files") {
  DataBox box;
  box.write("my photos/кот/a.PNG", png(2, 2, {10, 20, 30, 40}));
  box.write("my photos/고양이/more/b.JPG", png(1, 1, {255, 0, 0, 9}, PNG_FORMAT_RGBA));
  for (const char* stray : {"кот/Thumbs.db", "кот/._a.PNG", ".cache/c.png", "__MACOSX/d.png", "notes.txt", "кот/e.gif"})
    box.write(fmt("my photos/{}", stray), "stray");
  const std::string source = "source = 'my photos'\nshuffle = false\n";
  CHECK(contains(box.refusal(source), "data.image_size"));

  auto arrays = box.arrays(source + "image_size = 1");
  CHECK(arrays["train.input"] == "25 25 25 255 0 0");
  CHECK(arrays["train.target"] == "0 1");
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "кот/e.gif"));
  CHECK(box.arrays(source + "image_size = [1, 2]\ncolor_mode = 'grayscale'")["train.input"] == "20 30 76 76");
  CHECK(box.predict("2", "my photos/кот") == "file,echo_0,echo_1\na.PNG,20,30\n");

  box.write("my photos/кот/a.PNG", png(1, 1, {7}));
  CHECK(box.arrays(source + "image_size = 1")["train.input"] == "7 7 7 255 0 0");
}

TEST_CASE("a JPEG is turned upright") {
  DataBox box;
  box.write("set/a/1.jpeg", jpeg());
  box.write("set/a/2.jpeg", jpeg(3));
  box.write("set/a/3.jpeg", jpeg(6));
  box.write("set/a/4.jpeg", jpeg(8));
  CHECK(box.arrays("source = 'set'\nshuffle = false\nimage_size = 2")["train.input"] ==
        "29 171 29 171 171 29 171 29 29 29 171 171 171 171 29 29");
}

TEST_CASE("a damaged image, and a folder of splits, are refused by name") {
  const DataBox box;
  const std::string whole = png(2, 2, {1, 2, 3, 4});
  for (const std::string& bytes : {whole.substr(0, whole.size() - 20), jpeg().substr(0, jpeg().size() - 4)}) {
    box.write("set/a/bad.png", bytes);
    CHECK(contains(box.refusal("source = 'set'"), "set/a/bad.png cannot be read: it is cut short"));
  }
  box.write("set/a/bad.png", "<html>");
  CHECK(contains(box.refusal("source = 'set'"), "neither a PNG nor a JPEG"));
  box.write("splits/train/a/1.png", whole);
  box.write("splits/val/a/1.png", whole);
  CHECK(contains(box.refusal("source = 'splits'"), "are splits"));
}

TEST_CASE("a table's columns of image paths become named inputs") {
  DataBox box;
  box.write("pairs/img/1.png", png(1, 2, {1, 2}));
  box.write("pairs/img/2.png", png(1, 2, {3, 4}));
  box.write("pairs/list.csv", "left,right,label\nimg/1.png,img/2.png,no\nimg\\2.png,img/2.png,yes\n");
  const std::string source = "source = 'pairs/list.csv'\ntarget = 'label'\nimages = ['left', 'right']\n";
  auto arrays = box.arrays(source);
  CHECK(arrays["train.left"] == "1 2 3 4");
  CHECK(arrays["train.right"] == "3 4 3 4");
  box.write("pairs/img/1.png", png(1, 2, {5, 6}));
  CHECK(box.arrays(source)["train.left"] == "5 6 3 4");
  fs::remove(box.dir() / "pairs/img/1.png");
  CHECK(contains(box.refusal(source), "list.csv:2: the column 'left' holds 'img/1.png'"));
}

TEST_CASE("the example of images learns, and its augmentation is exact on a resume", "[torch]") {
  DataBox box;
  box.copy_examples();
  const std::string example = read_file(box.dir() / "images.toml");
  const Json whole = box.run(example);
  CHECK(box.json({"evaluate", "1"}).at(0)["metrics"]["test_accuracy"].number() > 0.8);
  const auto lines = split(box.predict("1", "shapes/disc"), '\n');
  CHECK(lines.at(0) == "file,class,probability_cross,probability_disc,probability_frame");
  CHECK(lines.at(1).starts_with("00.png,disc,"));

  const std::string id = box.run(example + callback("stop_at_step", "step = 50"), {}, 3)["id"].text();
  box.json({"resume", id});
  CHECK(weights_of(box.wait(id)) == weights_of(whole));
  CHECK(weights_of(box.run(example, {"--set", "data.augment={}"})) != weights_of(whole));
}

}  // namespace
}  // namespace engine::test
