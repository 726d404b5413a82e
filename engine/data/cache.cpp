#include "data/cache.hpp"

#include <engine_sdk/abi.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/process.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

// Raise it when a reader would decode the same file differently.
constexpr int decoder_version = 5;
constexpr size_t buffer_size = size_t{1} << 20U;
constexpr Seconds report_period{2};
constexpr std::chrono::days unused_for{30};

fs::path array_file(const fs::path& directory, size_t index) { return directory / fmt("{}.bin", index); }

std::string full_stamp(std::string stamp, const Manifest& manifest) {
  for (const auto& file : manifest.dependencies) stamp += file_stamp(file);
  return sha256(fmt("{} {}", decoder_version, stamp));
}

/// Nothing if the entry is missing, damaged or, where there is a `stamp`, out of date.
std::optional<Manifest> current_manifest(const fs::path& directory, const std::optional<std::string>& stamp) {
  try {
    auto manifest = decoded<Manifest>(parse_json(read_file(directory / "manifest.json")));
    if (stamp && manifest.stamp != full_stamp(*stamp, manifest)) return std::nullopt;
    for (size_t index = 0; index < manifest.arrays.size(); ++index) {
      const DecodedArray& array = manifest.arrays[index];
      if (fs::file_size(array_file(directory, index)) != array.field.row_bytes() * array.rows) return std::nullopt;
    }
    return manifest;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

/// A run that has an entry mapped does not mind its files going.
void remove_unused(const fs::path& entries) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(entries, error)) {
    const auto used = fs::last_write_time(entry.path() / "lock", error);
    if (!error && fs::file_time_type::clock::now() - used > unused_for) fs::remove_all(entry.path(), error);
  }
}

CacheEntry mapped(const fs::path& directory, Manifest manifest) {
  CacheEntry entry{std::move(manifest)};
  entry.files.reserve(entry.manifest.arrays.size());
  for (size_t index = 0; index < entry.manifest.arrays.size(); ++index)
    entry.files.emplace_back(array_file(directory, index));
  return entry;
}

/// The manifest goes last, since it says that the rest is there.
void pin(const fs::path& directory, const Manifest& manifest, const fs::path& pinned) {
  make_directories(pinned);
  for (size_t index = 0; index < manifest.arrays.size(); ++index)
    link_atomically(array_file(directory, index), array_file(pinned, index));
  link_atomically(directory / "manifest.json", pinned / "manifest.json");
}

CacheEntry find_or_make(const fs::path& directory, const fs::path& pinned, const std::string& stamp,
                        const std::string& title, const Notify& notify, const std::function<void(Decoding&)>& fill) {
  make_directories(directory);
  // The source may be private, whatever the umask. A cache that is somebody else's stays as it is.
  std::error_code ignored;
  fs::permissions(directory, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, ignored);
  // Held until the files are mapped, so that they all come from one decoding.
  Fd guard;
  try {
    guard = open_file(directory / "lock", O_RDWR | O_CREAT);
  } catch (const std::system_error&) {
    // A cache that is read-only still serves what it holds.
    const Fd shared(::open((directory / "lock").c_str(), O_RDONLY | O_CLOEXEC));
    ::flock(shared.get(), LOCK_SH);
    if (auto current = current_manifest(directory, stamp)) return mapped(directory, std::move(*current));
    throw;
  }
  ::futimens(guard.get(), nullptr);
  if (!try_lock(guard)) {
    // Others mostly hold it for a moment, but one that is decoding may take longer than a check is allowed.
    if (!fs::exists(directory / "manifest.json")) notify(title + ", with another process");
    lock(guard);
  }
  const auto open = [&](Manifest manifest) {
    if (!pinned.empty()) pin(directory, manifest, pinned);
    return mapped(directory, std::move(manifest));
  };
  if (auto current = current_manifest(directory, stamp)) return open(std::move(*current));
  remove_unused(directory.parent_path());
  for (const auto& old : fs::directory_iterator(directory)) {
    if (old.path().filename() != "lock") fs::remove(old.path());
  }
  Decoding decoding(directory, title, notify);
  fill(decoding);
  decoding.commit(stamp);
  return open(std::move(decoding.manifest));
}

}  // namespace

void ArrayWriter::write(std::string_view bytes) {
  bytes_ += bytes.size();
  if (buffer_.size() + bytes.size() > buffer_size) {
    file_.write(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > buffer_size) {
    file_.write(bytes);
  } else {
    buffer_ += bytes;
  }
}

void ArrayWriter::write_class(int64_t number) {
  // Little-endian, so a narrower type is the first bytes.
  write({reinterpret_cast<const char*>(&number), field_.row_bytes()});
}

DecodedArray ArrayWriter::commit() {
  file_.write(buffer_);
  file_.commit();
  return {field_, static_cast<int64_t>(bytes_ / field_.row_bytes())};
}

Decoding::Decoding(fs::path directory, std::string title, const Notify& notify)
    : directory_(std::move(directory)), title_(std::move(title)), notify_(notify) {
  notify_(title_);
}

ArrayWriter& Decoding::add(const Field& field) {
  field.row_bytes();  // It throws for a row that is too large, before a reader makes room for one.
  return writers_.emplace_back(array_file(directory_, writers_.size()), field);
}

ArrayWriter& Decoding::add_keys(std::vector<std::string> columns) {
  manifest.key_columns = std::move(columns);
  return add({keys_array, ENGINE_DTYPE_U8});
}

MappedFile Decoding::scratch(const std::function<void(const Sink&)>& fill) const {
  const Fd file = nameless_file(directory_);
  fill([&](std::string_view bytes) { write_all(file.get(), bytes, directory_.native()); });
  return MappedFile(fmt("/proc/self/fd/{}", file.get()));
}

void Decoding::progress(uint64_t done, uint64_t total) {
  if (Clock::now() - last_report_ < report_period) return;
  last_report_ = Clock::now();
  const uint64_t percent = done * 100 / std::max<uint64_t>(total, 1);
  if (percent < std::exchange(last_percent_, percent)) ++pass_;
  notify_(fmt("{}: {}%{}", title_, percent, pass_ > 1 ? fmt(" of pass {}", pass_) : ""));
}

void Decoding::commit(const std::string& stamp) {
  std::string hashes;
  for (ArrayWriter& writer : writers_) {
    manifest.arrays.push_back(writer.commit());
    hashes += sha256(MappedFile(array_file(directory_, manifest.arrays.size() - 1)).bytes());
  }
  manifest.sha256 = sha256(hashes);
  manifest.stamp = full_stamp(stamp, manifest);
  write_atomically(directory_ / "manifest.json", dump_json(encode(manifest)));
}

fs::path cache_directory() {
  const auto cache = cache_directory_in(current_environment());
  if (!cache) throw std::runtime_error("there is nowhere to cache data: set HOME or XDG_CACHE_HOME.");
  return *cache;
}

bool open_pins(const fs::path& pins) {
  std::error_code unwritable;
  fs::create_directories(pins, unwritable);
  fs::permissions(pins, fs::perms::owner_all, unwritable);
  const Fd last_used(::open((pins / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  return last_used && ::futimens(last_used.get(), nullptr) == 0;
}

CacheEntry cached(const json::value& key, const fs::path& pins, const std::string& stamp, const std::string& title,
                  const Notify& notify, const std::function<void(Decoding&)>& fill) {
  const fs::path directory = cache_directory() / "decoded" / sha256(dump_json(key)).substr(0, 16);
  const fs::path pinned = pins.empty() ? pins : pins / directory.filename();
  try {
    if (auto kept = pins.empty() ? std::nullopt : current_manifest(pinned, std::nullopt))
      return mapped(pinned, std::move(*kept));
    return find_or_make(directory, pinned, stamp, title, notify, fill);
  } catch (const std::system_error& error) {
    if (std::string_view(error.what()).find(cache_directory().native()) == std::string_view::npos) throw;
    throw std::runtime_error(
        fmt("the cache of decoded data is unusable: {}. Mend that, or set XDG_CACHE_HOME to another folder.",
            error.what()));
  }
}

}  // namespace engine
