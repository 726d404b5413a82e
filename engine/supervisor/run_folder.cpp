#include "supervisor/run_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>

#include "experiment/toml_writer.hpp"
#include "os/files.hpp"
#include "run/folder.hpp"
#include "supervisor/supervisor.hpp"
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

bool owns_folder(const RunRecord& record) {
  return !record.dir.empty() && try_read_file(fs::path(record.dir) / folder::lock) == record.token;
}

}  // namespace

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

fs::path runs_folder(const Supervisor& supervisor, const RunSpec& spec) {
  if (const fs::path own = text_of(member(spec.experiment, "runs_dir")); !own.empty()) return own;
  if (!supervisor.config.runs_dir.empty()) return supervisor.config.runs_dir;
  return fs::path(spec.submitter.directory) / "runs";
}

void write_experiment(const RunRecord& record, const RunSpec& spec) {
  if (owns_folder(record))
    write_plainly(fs::path(record.dir) / folder::experiment, to_toml(spec.experiment), spec.submitter.umask);
}

void remove_checkpoints(const RunRecord& record) {
  if (owns_folder(record)) fs::remove_all(fs::path(record.dir) / folder::checkpoints);
}

void remove_folder(const RunRecord& record) {
  if (owns_folder(record)) fs::remove_all(record.dir);
}

Task<RunPtr> create_run(Supervisor& supervisor, RunSpec spec, std::shared_ptr<const Environment> environment,
                        int64_t submission) {
  auto run = std::make_shared<Run>(RunRecord{}, std::move(spec));
  const json::object& experiment = run->spec.experiment;
  run->resources = resources_of(experiment);
  run->environment = std::move(environment);
  RunRecord& record = run->record;
  record.id = RunId{++supervisor.runs.last_id};
  if (run->spec.inference) record.kind = run->spec.inference->kind();
  record.name = text_of(member(experiment, "name"));
  if (experiment.contains("tags")) decode(member(experiment, "tags"), record.tags);
  decode(value_at(experiment, "fit.epochs"), record.epochs);
  decode(value_at(experiment, "fit.max_steps"), record.max_steps);
  if (run->spec.is_probe) record.kind = "profile";
  record.submission = submission;
  record.submitted_at = unix_time();

  const fs::path parent = runs_folder(supervisor, run->spec);
  co_await supervisor.loop.offload([&] {
    // Another ENGINE_HOME may have used the same number here.
    const std::string wanted = parent / folder_name(record);
    record.dir = wanted;
    for (int copy = 2; !make_folder(record.dir, run->spec.submitter.umask); ++copy)
      record.dir = fmt("{}.{}", wanted, copy);
    record.token = random_word() + "\n";
    write_plainly(fs::path(record.dir) / folder::lock, record.token, run->spec.submitter.umask);
    write_experiment(record, run->spec);
  });
  co_return run;
}

}  // namespace engine
