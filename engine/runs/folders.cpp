#include "runs/folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>

#include "experiment/toml_writer.hpp"
#include "os/files.hpp"
#include "os/project.hpp"
#include "project/clean_up.hpp"
#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::string folder_name(const RunRecord& record) {
  std::string name = valid_utf8(record.name.substr(0, 100));
  for (char& letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x80 && std::isalnum(byte) == 0 && std::string_view("-_.+=,").find(letter) == std::string_view::npos)
      letter = '_';
  }
  return fmt("{}-{}", label(record.id), name);
}

void write_plainly(const fs::path& path, std::string_view bytes, unsigned umask) {
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  ::fchmod(file.get(), 0666 & ~umask);
  write_all(file.get(), bytes, path.native());
}

std::string directory_of(const RunSpec& spec) {
  return (fs::path(text_of(member(member(spec.experiment, "model"), "cwd"))) / "").parent_path();
}

}  // namespace

bool owns_folder(const RunRecord& record) {
  return !record.dir.empty() && try_read_file(fs::path(record.dir) / folder::lock) == record.token;
}

bool make_folder(const fs::path& path, unsigned umask) {
  if (path.has_relative_path() && !fs::exists(path.parent_path())) make_folder(path.parent_path(), umask);
  if (::mkdir(path.c_str(), 0777) != 0) {
    if (errno == EEXIST) return false;
    throw_errno("cannot make the folder " + path.string());
  }
  fs::permissions(path, static_cast<fs::perms>(0777 & ~umask), fs::perm_options::add);
  return true;
}

std::string random_word() {
  std::random_device random;
  return fmt("{:08x}{:08x}{:08x}", random(), random(), random());
}

void DiskFolders::write_experiment(const RunRecord& record, const RunSpec& spec) {
  if (owns_folder(record))
    write_plainly(fs::path(record.dir) / folder::experiment, to_toml(spec.experiment), spec.submitter.umask);
}

void DiskFolders::remove_checkpoints(const RunRecord& record) {
  if (owns_folder(record)) fs::remove_all(fs::path(record.dir) / folder::checkpoints);
}

void DiskFolders::clean_up(const RunRecord& record, const RunSpec& spec) {
  const auto& code = spec.submitter.code;
  const Fd lock(code && owns_folder(record) ? ::open((fs::path(record.dir) / folder::lock).c_str(), O_RDWR | O_CLOEXEC)
                                            : -1);
  try {
    if (code && lock && try_lock(lock))
      project::clean_up(project::Mirror(record.dir), *code, fs::weakly_canonical(directory_of(spec)),
                        spec.submitter.umask);
  } catch (const std::system_error&) {
    return;  // Its next attempt does it, or `engine rm`.
  }
}

void DiskFolders::remove(const RunRecord& record) {
  if (owns_folder(record)) fs::remove_all(record.dir);
}

void DiskFolders::create(const fs::path& parent, RunRecord& record, const RunSpec& spec) {
  // Another ENGINE_HOME may have used the same number here.
  const std::string wanted = parent / folder_name(record);
  record.dir = wanted;
  for (int copy = 2; !make_folder(record.dir, spec.submitter.umask); ++copy) record.dir = fmt("{}.{}", wanted, copy);
  if (const auto& code = spec.submitter.code)
    record.workdir = works_in_place(*code, spec.experiment) ? directory_of(spec) : record.dir + "/" + folder::work;
  record.project = project_of(spec.submitter.directory);
  record.token = random_word() + "\n";
  write_plainly(fs::path(record.dir) / folder::lock, record.token, spec.submitter.umask);
  write_experiment(record, spec);
}

std::string DiskFolders::log_tail(const RunRecord& record) {
  const fs::path log = fs::path(record.dir) / folder::log;
  std::vector<std::string> lines;
  // The log may have been moved aside a moment before.
  const std::string tail = last_lines(log.parent_path() / folder::earlier_log, 10) + "\n" + last_lines(log, 40);
  for (const auto& line : split(trim(tail), '\n')) {
    if (line.starts_with("[engine] Attempt ")) lines.clear();
    if (!line.starts_with("[engine] ")) lines.push_back(line.substr(0, 300));
  }
  if (lines.size() > 10) lines.erase(lines.begin(), lines.end() - 10);
  return join(lines, "\n");
}

}  // namespace engine
