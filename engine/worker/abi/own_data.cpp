#include "worker/abi/own_data.hpp"

#include <boost/algorithm/hex.hpp>

#include "data/images/image.hpp"
#include "os/resources.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

using Texts = std::vector<std::string>;

constexpr const char* file_name = engine::folder::own_data;

/// In a run's folder.
struct KeptLists {
  int version = 1;
  std::map<std::string, std::string> hashes;  ///< of the data, when the run began
  std::map<std::string, Texts> learnt;
  std::map<std::string, Texts> learnt_in_hex;  ///< in the file, those lists that are not UTF-8, which JSON cannot hold
};
BOOST_DESCRIBE_STRUCT(KeptLists, (), (version, hashes, learnt, learnt_in_hex))

std::string file_text(KeptLists kept) {
  std::erase_if(kept.learnt, [&](const auto& list) {
    const auto& [name, texts] = list;
    if (std::ranges::all_of(texts, [](const std::string& text) { return valid_utf8(text) == text; })) return false;
    for (const std::string& text : texts) kept.learnt_in_hex[name].push_back(boost::algorithm::hex(text));
    return true;
  });
  return dump_json(encode(kept), JsonStyle::pretty) + "\n";
}

struct OwnData {
  const wire::Job* job = nullptr;
  Host* host = nullptr;
  std::optional<KeptLists> earlier;  ///< from this run's first attempt
  KeptLists inherited;
  KeptLists now;
  std::deque<Texts> lent;
  std::deque<std::vector<const char*>> lent_pointers;
};

OwnData& own_data() {
  static auto& only = *new OwnData;
  return only;
}

std::optional<KeptLists> read_lists(const fs::path& folder) {
  const fs::path file = folder / file_name;
  const auto text = folder.empty() ? std::nullopt : try_read_file(file);
  if (!text) return std::nullopt;
  KeptLists kept;
  try {
    decode(parse_json(*text), kept);
    for (const auto& [name, texts] : std::exchange(kept.learnt_in_hex, {})) {
      for (const std::string& digits : texts) kept.learnt[name].push_back(boost::algorithm::unhex(digits));
    }
  } catch (const std::exception& error) {
    throw UsageError(fmt("{} is damaged: {}", file.string(), error.what()));
  }
  if (kept.version != KeptLists().version)
    throw UsageError(fmt("{} was not written by this version of the engine.", file.string()));
  return kept;
}

Texts copied(const char* const* list) {
  Texts texts;
  for (; list != nullptr && *list != nullptr; ++list) texts.emplace_back(*list);
  return texts;
}

const char* const* lend(const std::map<std::string, Texts>& lists, const char* name) {
  const auto found = lists.find(name != nullptr ? name : "");
  if (found == lists.end()) return nullptr;
  const Texts& texts = own_data().lent.emplace_back(found->second);
  auto& pointers = own_data().lent_pointers.emplace_back(texts.size() + 1, nullptr);
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers.data();
}

/// Through the cache of decoded data, so that a large folder is read once.
std::string hash_of(const std::string& name, const Texts& files, Host& host) {
  if (files.empty()) return sha256("");
  std::string stamps;
  for (const auto& file : files) stamps += file_stamp(file);
  const json::value key{{"own_data", sha256(join(files, "\n"))}};
  const auto notify = [&](const std::string& note) { host.record_event("data", note); };
  const auto fill = [&](Decoding& decoding) {
    ArrayWriter& hashes = decoding.add({"hashes", ENGINE_DTYPE_U8, {64}});
    for (size_t index = 0; index < files.size(); ++index) {
      const fs::path file = files[index];
      hashes.write(sha256(file.filename().string() + sha256(MappedFile(file).bytes())));
      decoding.progress(index, files.size());
    }
  };
  return cached(key, {}, sha256(stamps), "Reading " + name, notify, fill).manifest.sha256;
}

const char* write_image(const char* path, int32_t pixels, const engine_writer* writer) noexcept {
  thread_local std::string problem;
  try {
    const Image image = read_image(path, pixels != 0 ? ImageDetail::pixels : ImageDetail::size_only);
    const std::array shape{image.height, image.width, image.channels};
    const auto bytes = static_cast<uint64_t>(pixels != 0 ? image.height * image.width * image.channels : 0);
    const engine_array array{sizeof(engine_array), "image", ENGINE_DTYPE_U8, 3, shape.data(),
                             image.pixels.get(),   bytes};
    return writer->write(writer->context, &array) == ENGINE_OK ? nullptr : "the image was not taken";
  } catch (const std::exception& error) {
    problem = error.what();
    return problem.c_str();
  }
}

/// With one source, the validation rows are held out of it, and other rows would be held out now.
void refuse_changed_split() {
  OwnData& data = own_data();
  if (!data.earlier || data.job->inference || data.now.hashes.size() != 1) return;
  const auto& [name, hash] = *data.now.hashes.begin();
  const std::string& before = data.earlier->hashes[name];
  if (before.empty() || before == hash) return;
  throw UsageError(
      fmt("{} has changed since this run began, so it might be scored on rows that it has trained on. Put it back and "
          "resume, or start a new run from its weights with init.weights.",
          name));
}

constexpr engine_own_data_services services{
    sizeof(engine_own_data_services),
    [](const engine_host*) {
      const auto& inference = own_data().job->inference;
      return inference && !inference->data.empty() ? inference->data.c_str() : nullptr;
    },
    [](const engine_host*, const char* name, const char* const* files) {
      Host& host = *own_data().host;
      return host.serve([&] {
        const std::string known_as = name != nullptr ? name : "data";
        host.depend_on(known_as, own_data().now.hashes[known_as] = hash_of(known_as, copied(files), host));
        return ENGINE_OK;
      });
    },
    [](const engine_host*, const char* name, const char* const* texts) {
      return own_data().host->serve([&] {
        own_data().now.learnt[name != nullptr ? name : ""] = copied(texts);
        return ENGINE_OK;
      });
    },
    [](const engine_host*, const char* name) { return lend(own_data().now.learnt, name); },
    [](const engine_host*, const char* name) { return lend(own_data().inherited.learnt, name); },
    write_image,
    [](const engine_host*, const char* split, int64_t rows) {
      return own_data().host->serve([&] {
        if (split != nullptr && std::string_view(split) == "validation") refuse_changed_split();
        own_data().host->count_own_rows(split != nullptr ? split : "", rows);
        return ENGINE_OK;
      });
    }};

}  // namespace

void open_own_data(const wire::Job& job, Host& host, const fs::path& origin) {
  OwnData& data = own_data();
  data.job = &job;
  data.host = &host;
  data.earlier = read_lists(job.run_dir);
  data.inherited = read_lists(origin).value_or(KeptLists());
  if (data.earlier) {
    data.now.learnt = data.earlier->learnt;
  } else if (job.inference) {
    data.now.learnt = data.inherited.learnt;
  }
}

void commit_own_data() {
  OwnData& data = own_data();
  // Reading the data to check it is no part of the run's footprint.
  if (!data.now.hashes.empty()) forget_memory_peak();
  if (!data.earlier && (!data.now.hashes.empty() || !data.now.learnt.empty()))
    write_atomically(fs::path(data.job->run_dir) / file_name, file_text(data.now));
  // A prediction says so itself, and starts again.
  if (!data.earlier || data.job->inference) return;
  for (const auto& [name, hash] : data.now.hashes) {
    if (data.earlier->hashes[name] == hash) continue;
    data.host->record_event("warning", fmt("{} has changed since this run began. It goes on with the new rows.", name));
  }
}

bool keeps_own_data(const fs::path& folder) { return fs::exists(folder / file_name); }

const void* offer_own_data(const engine_host* /*host*/, const char* name, uint32_t revision) {
  const bool is_wanted = name != nullptr && std::string_view(name) == ENGINE_EXTENSION_OWN_DATA && revision == 1;
  return is_wanted && own_data().job != nullptr ? &services : nullptr;
}

}  // namespace engine
