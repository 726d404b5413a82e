#include "runs/record_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

std::string first_line(const fs::path& folder) {
  std::string line;
  if (std::error_code absent; fs::is_regular_file(folder / folder::record, absent))
    std::getline(std::ifstream(folder / folder::record), line);
  return line;
}

[[noreturn]] void refuse_as_damaged() {
  throw std::runtime_error(fmt("its {} is damaged or cut short. Copy the folder again.", folder::record));
}

}  // namespace

RecordWriter::RecordWriter(RecordHead head)
    : target_(fs::path(head.record.dir) / folder::record),
      temporary_(fs::path(head.record.dir) / fmt(".{}.new", folder::record)),
      file_(open_file(temporary_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW)) {
  ::fchmod(file_.get(), 0666 & ~head.spec.submitter.umask);
  head.spec.submitter.environment.reset();
  if (head.sweep) head.sweep->spec.submitter.environment.reset();
  write_all(file_.get(), dump_json(encode(head)) + "\n", target_.native());
}

RecordWriter::~RecordWriter() { ::unlink(temporary_.c_str()); }

void RecordWriter::add(const RecordRows& rows) const {
  std::string text;
  for (const EpochRecord& report : rows.reports) text += fmt("{{\"report\":{}}}\n", dump_json(encode(report)));
  for (const StepRecord& row : rows.steps) text += fmt("{{\"logged\":{}}}\n", dump_json(encode(row)));
  write_all(file_.get(), text, target_.native());
}

void RecordWriter::finish() const {
  write_all(file_.get(), "{\"end\":true}\n", target_.native());
  // It is not synced: the database is the authority, and a sweep ends many runs a second.
  fs::rename(temporary_, target_);
}

RecordHead read_record_head(const fs::path& folder) {
  if (!fs::exists(folder / folder::record)) {
    throw std::runtime_error(
        fmt("it has no {}. Its run had only just been submitted, or an older engine made it: any command of this one, "
            "with the ENGINE_HOME that has the run, writes that file.",
            folder::record));
  }
  json::value head;
  try {
    head = parse_json(first_line(folder));
    if (member(head, "version") == RecordHead{}.version) return decoded<RecordHead>(head);
  } catch (const std::exception&) {
    refuse_as_damaged();
  }
  if (!member(head, "version").is_int64()) refuse_as_damaged();
  throw std::runtime_error(fmt("a newer engine wrote its {}. Use that engine.", folder::record));
}

RecordRows read_record_rows(const fs::path& folder) {
  RecordRows rows;
  std::ifstream file(folder / folder::record);
  try {
    for (std::string line; std::getline(file, line);) {
      const json::object row = parse_json(line).as_object();
      if (row.contains("report")) decode(row.at("report"), rows.reports.emplace_back());
      if (row.contains("logged")) decode(row.at("logged"), rows.steps.emplace_back());
      if (row.contains("end")) return rows;
    }
  } catch (const std::exception&) {
    refuse_as_damaged();
  }
  refuse_as_damaged();
}

std::set<fs::path> unnamed_by_neighbours(std::set<fs::path> paths) {
  std::set<fs::path> places;
  for (const fs::path& path : paths) {
    if (path.parent_path().filename() == code_store) places.insert(path.parent_path().parent_path());
  }
  for (const fs::path& place : places) {
    std::error_code gone;
    for (const auto& entry : fs::directory_iterator(place, gone)) {
      const std::string head = first_line(entry.path());
      std::erase_if(paths, [&](const fs::path& path) {
        return path.parent_path() == place / code_store && head.find(path.filename().string()) != std::string::npos;
      });
    }
  }
  return paths;
}

}  // namespace engine
