#include <catch2/generators/catch_generators.hpp>
#include <random>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

/// Stretches of a cycle of ten words, from 2 to 9 long. Each word is as common as any other.
std::string counting(int lines, unsigned seed = 0) {
  const Words words{"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "neuf"};
  std::mt19937 random(seed);
  std::string text;
  for (int line = 0; line < lines; ++line) {
    for (size_t word = random() % 10, left = 2 + (random() % 8); left > 0; --left, ++word)
      text += words[word % 10] + (left > 1 ? " " : "\n");
  }
  return text;
}

/// Ends inside [fit].
std::string bilm(const std::string& model = "", const std::string& data = "validation_split = 0.1") {
  return fmt(
      "[model]\nplugin = 'bilm'\nmax_chars = 8\nfilters = [[1, 4], [3, 12]]\nhighways = 1\nprojection = 8\nhidden = "
      "16\nvocabulary_size = 20\n{}\n[data]\nsource = 'text.txt'\n{}\n[fit]\nbatch_size = 16\n",
      model, data);
}

std::vector<std::vector<double>> vectors_in(const std::string& csv) {
  const Words lines = split(trim(csv), '\n');
  std::vector<std::vector<double>> rows(lines.size() - 1);
  for (size_t row = 0; row < rows.size(); ++row) {
    const Words cells = split(lines[row + 1], ',');
    CHECK(cells.front() == std::to_string(row + 1));
    std::transform(cells.begin() + 1, cells.end(), std::back_inserter(rows[row]),
                   [](const std::string& cell) { return std::stod(cell); });
  }
  return rows;
}

TEST_CASE("bilm beats a unigram model, and its weights then do without their text", "[torch]") {
  DataBox box;
  box.write("text.txt", counting(600));
  box.write("held.txt", counting(250, 1));
  const Json run =
      box.run(bilm("", "validation = 'held.txt'") + "epochs = 3\n[optimizer]\ntype = 'adam'\nlearning_rate = 0.02");
  const Json metrics = run["best"]["metrics"];
  // Counting words alone gives 10.8, and no model can do better than 2.
  CHECK(metrics["val_perplexity"].number() < 4);
  CHECK(metrics["val_perplexity"].number() > 1.9);
  CHECK(std::abs(std::log(metrics["perplexity"].number()) - metrics["loss"].number()) < 1e-9);

  fs::remove(box.dir() / "text.txt");
  const Json scored = box.json({"evaluate", "1", "--data", "held.txt"}).at(0);
  CHECK(scored["metrics"]["test_perplexity"] == metrics["val_perplexity"]);
  CHECK(contains(box.error_of({"evaluate", "1"}), "there is no test data"));
  Words words{"predict", "1", "--data", "held.txt", "--out", "out.npy"};
  CHECK(box.json(words).at(0)["step"] == 3);
  CHECK(contains(read_file(box.dir() / "out.npy"), "(250, 16"));
  words.insert(words.end(), {"--set", "fit.batch_size=50", "--output", "layers"});
  CHECK(box.json(words).at(0)["step"] == 5);
  CHECK(contains(read_file(box.dir() / "out.npy"), "(250, 3, 16"));

  // Trained further on other text, the softmax keeps its words unless it starts afresh.
  box.write("text.txt", "a b a b\n");
  const auto vocabulary_after = [&](const std::string& more) {
    const Json tuned = box.run(bilm("", "") + "[init]\nweights = 'run:1:best'\n" + more);
    return Json(parse_json(read_file(folder_of(tuned) / "own-data.json")))["learnt"]["vocabulary"];
  };
  CHECK(vocabulary_after("").size() == 10);
  CHECK(vocabulary_after("skip = ['softmax']") == R"(["a","b"])");
  const std::string other_words = bilm("", "vocabulary = '" + box.write("words.txt", "a\nb\n") + "'");
  CHECK(contains(box.engine({"check", box.write("a.toml", other_words + "[init]\nweights = 'run:1:best'")}).err,
                 "other words"));
}

TEST_CASE("bilm's loss and vectors are those of PyTorch's own layers, a sentence at a time", "[torch]") {
  DataBox box;
  const std::string python = frameworks_python(box);
  box.write("text.txt", counting(100));
  box.write("new.txt", counting(6, 2) + "one\nthree unheard-of кошка four\n");
  const Json run = box.run(bilm("clip = 1e9") + "[optimizer]\ntype = 'adam'\nlearning_rate = 0.05");
  const Outcome reference =
      Process({python, source_directory() / "tests/program/models/bilm_reference.py", folder_of(run), "new.txt"},
              box.environment, box.dir())
          .wait();
  INFO(reference.err);
  const Json expected = reference.json();
  const Json scored = box.json({"evaluate", "1", "--data", "new.txt", "--set", "fit.batch_size=3"}).at(0);
  CHECK(std::abs(scored["metrics"]["test_loss"].number() - expected["loss"].number()) < 1e-5);
  const auto vectors = vectors_in(box.predict("1", "new.txt"));
  REQUIRE(vectors.size() == 8);
  double gap = 0;
  for (size_t row = 0; row < vectors.size(); ++row) {
    for (size_t at = 0; at < 16; ++at)
      gap = std::max(gap, std::abs(vectors[row].at(at) - expected["vectors"].at(row).at(at).number()));
  }
  CHECK(gap < 1e-4);
}

TEST_CASE("bilm resumes to the same bytes, and not while the text that it splits has changed",
          "[torch][any-libtorch]") {
  Sandbox box;
  box.write("text.txt", counting(200));
  const std::string experiment = bilm() + "epochs = 2" + callback("stop_at_step", "step = 7");
  const Json whole = box.run(experiment + "enabled = false");
  box.run(experiment, {}, 3);
  box.write("text.txt", counting(300));
  box.json({"resume", "2"});
  CHECK(contains(box.wait("2", 1)["message"].text(), "rows that it has trained on"));
  CHECK(box.json({"run", "experiment1.toml", "--skip-completed"}).at(0)["id"] == 3);
  box.write("text.txt", counting(200));
  box.json({"resume", "2"});
  CHECK(weights_of(box.wait("2")) == weights_of(whole));
  CHECK(timeless(box.json({"metrics", "2"})) == timeless(box.json({"metrics", "1"})));
}

TEST_CASE("with a validation file of its own, bilm resumes on a changed text and says so", "[torch]") {
  Sandbox box;
  box.write("text.txt", counting(200));
  box.write("held_out.txt", counting(20));
  box.run(bilm("", "validation = 'held_out.txt'") + "epochs = 2" + callback("stop_at_step", "step = 7"), {}, 3);
  box.write("text.txt", replace_all(counting(200), "neuf", "nine"));
  box.json({"resume", "1"});
  box.wait("1");
  CHECK(contains(join(events_of(box.show("1"), "warning"), ""), "text.txt has changed"));
}

TEST_CASE("parts of a batch count by their words, on micro-batches and on replicas", "[torch]") {
  Sandbox box(two_cpus);
  box.write("text.txt", counting(100));
  const std::string experiment = "optimizer = { type = 'sgd', learning_rate = 0.5 }\n" + bilm("dropout = 0.0");
  const Json whole = box.run(experiment);
  const Json split = box.run(experiment + GENERATE("micro_batch_size = 3", "[resources]\nreplicas = 2"));
  CHECK(weights_gap(whole, split) < 1e-5);
  for (const char* name : {"loss", "val_loss"})
    CHECK(std::abs(whole["metrics"][name].number() - split["metrics"][name].number()) < 1e-5);
}

TEST_CASE("the worst batch is measured, though it comes last", "[torch]") {
  Sandbox box;
  std::string longest;
  for (int line = 0; line < 100; ++line) longest += replace_all(counting(40), "\n", " ") + "\n";
  box.write("text.txt", counting(400) + longest);
  const Words larger{"--set", "model.hidden=128"};
  const Json trained = box.run(bilm("", "") + "shuffle = false", larger);
  const Json predicted = box.json({"predict", "1", "--data", "text.txt", "--out", "out.npy"}).at(0);
  // At another size, so that it is measured afresh.
  const Json brief = box.run(bilm("", "") + "shuffle = false\nmax_steps = 1", {"--set", "model.hidden=129"});
  box.write("text.txt", counting(500));
  const double without = box.run(bilm("", "") + "shuffle = false", larger)["memory"]["peak"].number();
  for (const Json& memory : {trained["memory"], predicted["memory"], brief["memory"]}) {
    CAPTURE(memory);
    CHECK(memory["peak"].number() > without + 20e6);
    CHECK(memory["measured"].number() > 0.95 * memory["peak"].number());
  }
}

TEST_CASE("engine memory tries no batch larger than a model's own data", "[torch]") {
  Sandbox box;
  box.write("text.txt", counting(50));
  CHECK(box.json({"memory", box.write("a.toml", bilm())})["largest_batch_size"] == 45);
}

TEST_CASE("bilm reads text as any system saves it, and names what it cannot read", "[torch]") {
  DataBox box;
  box.write("text.txt", counting(40));
  box.run(bilm("", "max_words = 5"));
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "data.max_words"));
  const auto predicted = [&](const std::string& text) { return box.predict("1", box.write("new.txt", text)); };
  // A non-joiner is part of a word, as in Persian.
  CHECK(predicted("two\u200Cthree\n") != predicted("two three\n"));
  const std::string plain = predicted("one , isn't 3.5 !\n\ntwo three\n");
  CHECK(vectors_in(plain).at(1) == std::vector<double>(16, 0));
  CHECK(predicted("\uFEFFone,\u00A0isn't\t3.5! cut\r\n \r two  three\r\n\r\n") == plain);
  CHECK(predicted("one\u2003,\u200Bisn't\u30003.5\u202F!\n\u2009\ntwo\u2028three\n") == plain);

  const auto refusal = [&](const std::string& text) {
    return box.error_of({"predict", "1", "--data", box.write("new.txt", text), "--out", "out.csv"});
  };
  CHECK(contains(refusal("one\ncaf\xE9\n"), "new.txt, line 2: it is not UTF-8"));
  CHECK(contains(refusal({"o\0n\0e\0", 6}), "not UTF-8"));
  CHECK(contains(refusal(" \n"), "it has no words"));
  CHECK(contains(refusal(std::string(1'100'000, 'x')), "longer than 1 MiB"));
  CHECK(read_file(box.dir() / "out.csv") == plain);
  CHECK(contains(box.error_of({"run", "experiment1.toml", "--set", "data.source=nowhere"}), "no such file"));
  CHECK(
      contains(box.error_of({"run", "experiment1.toml", "--set", "data.validation_split=0.001"}), "none to validate"));
  CHECK(contains(box.error_of({"run", "experiment1.toml", "--set", "model.filters=[[9, 1]]"}), "max_chars"));
}

TEST_CASE("a prediction of own data resumes to the same file, without the run that trained", "[torch]") {
  DataBox box;
  box.write("text.txt", counting(1500));
  box.run(bilm() + "max_steps = 1");
  const Words one_at_a_time{"--set", "fit.predict_batch_size=1"};
  // A prediction that ends before the pause arrives is tried again with more rows.
  int rows = 750;
  std::string id;
  while (id.empty() || box.show(id)["state"] == "completed") {
    rows *= 2;
    REQUIRE(rows < 100000);
    box.write("long.txt", counting(rows));
    id = box.json({"predict", "1", "--data", "long.txt", "--out", "paused.csv", "--detach", one_at_a_time[0],
                   one_at_a_time[1]})["runs"]
             .at(0)
             .text();
    eventually("it has begun", [&] { return box.show(id)["step"].integer() > 0; });
    box.engine({"pause", id});
  }
  REQUIRE(box.show(id)["state"] == "paused");
  const std::string whole = box.predict("1", "long.txt", one_at_a_time);
  box.json({"rm", "1"});
  box.json({"resume", id});
  CHECK(box.wait(id)["step"] == rows);
  CHECK(read_file(box.dir() / "paused.csv") == whole);
}

}  // namespace
}  // namespace engine::test
