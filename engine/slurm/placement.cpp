#include "slurm/placement.hpp"

#include <random>

#include "os/files.hpp"
#include "os/slurm_environment.hpp"
#include "run/error.hpp"
#include "runs/attempt.hpp"
#include "slurm/job_size.hpp"
#include "slurm/submitted_job.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

constexpr Seconds survey_lifetime{300};

/// Random, since two machines may each have a home at one path; and of the path, since a home may be copied.
std::string tag_of(const Home& home) {
  if (!fs::exists(home.slurm_seed())) {
    std::random_device random;
    write_atomically(home.slurm_seed(), fmt("{:08x}{:08x}\n", random(), random()));
  }
  return "@" + sha256(read_file(home.slurm_seed()) + fs::canonical(home.directory()).string()).substr(0, 8);
}

/// The nodes see the data cache, and may not see ENGINE_HOME.
fs::path shared_plugin_folder(const Environment& environment) {
  return cache_directory_in(environment).value_or("") / "plugins";
}

}  // namespace

SlurmPlacement::SlurmPlacement(const Allocation::Means& means, Storage& storage, DescriptorBudget& descriptors,
                               Children& children, Home home)
    : means_(means),
      storage_(storage),
      descriptors_(descriptors),
      children_(children),
      home_(std::move(home)),
      retry_(means.loop),
      next_poll_(means.loop),
      started_at_(means.loop.now()) {}

slurm::Settings SlurmPlacement::settings_for(const RunSpec& spec, const Environment& environment) const {
  slurm::Settings settings = slurm::settings_of(means_.config.slurm.defaults, member(spec.experiment, "slurm"));
  if (settings.partition.empty()) settings.partition = variable(environment, "SLURM_PARTITION");
  return settings;
}

slurm::Queue& SlurmPlacement::queue() {
  if (!queue_) {
    queue_.emplace(means_.loop, children_, tag_of(home_)).environment = slurm::outside_any_job(current_environment());
  }
  return *queue_;
}

std::string SlurmPlacement::name_of(const RunRecord& record) {
  std::string name = record.name.substr(0, 30);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return fmt("{}-{}.{}{}", label(record.id), name, record.job.number, queue().suffix());
}

Task<std::shared_ptr<const slurm::Survey>> SlurmPlacement::survey(Environment environment) {
  if (survey_ && means_.loop.now() - surveyed_at_ < survey_lifetime) co_return survey_;
  const ProgramOutput output = co_await children_.run(
      slurm::Survey::command(), slurm::outside_any_job(std::move(environment)), slurm::command_timeout);
  if (output.status != 0)
    throw std::runtime_error(
        fmt("Slurm does not answer: sinfo {}.\n{}", describe_exit(output.status), slurm::slurms_words(output.err)));
  surveyed_at_ = means_.loop.now();
  co_return survey_ = std::make_shared<slurm::Survey>(output.out);
}

Task<> SlurmPlacement::renew_survey(Environment environment) {
  try {
    co_await survey(std::move(environment));
  } catch (const std::exception& error) {
    hold_back(error.what());
  }
  is_surveying_ = false;
  means_.dispatcher.plan_soon();
}

void SlurmPlacement::hold_back(const std::string& why) {
  held_back_because_ = why;
  retry_.set(means_.config.slurm.poll, [this] {
    held_back_because_.clear();
    means_.dispatcher.plan_soon();
  });
}

void SlurmPlacement::plan(std::vector<RunPtr> queued) {
  if (queued.empty()) return;
  if (held_back_because_.empty() && (!survey_ || means_.loop.now() - surveyed_at_ >= survey_lifetime)) {
    if (!std::exchange(is_surveying_, true)) means_.loop.spawn(renew_survey(*queued.front()->environment));
    return;
  }
  std::ranges::stable_sort(
      queued, {}, [](const RunPtr& run) { return std::pair(-run->resources.priority, run->record.submission); });
  int pending =
      static_cast<int>(std::ranges::count_if(jobs_, [](const auto& entry) { return !entry.second->has_arrived; }));
  for (const RunPtr& run : queued) {
    try {
      // An earlier one's failure may have ended this one's sweep.
      if (run->record.state == State::queued) consider(run, pending);
    } catch (const std::runtime_error& error) {
      means_.runs.move(run, Transition::fail, Reason::no_device, fmt("It cannot go to Slurm: {}", error.what()));
    }
  }
}

void SlurmPlacement::consider(const RunPtr& run, int& pending) {
  const SlurmConfig& config = means_.config.slurm;
  const auto wait = [&](Reason reason, const std::string& why) { means_.runs.explain_wait(*run, reason, why); };
  if (!held_back_because_.empty()) return wait(Reason::waiting_for_slurm, held_back_because_);
  if (std::ssize(jobs_) >= config.max_jobs)
    return wait(Reason::waiting_for_slot,
                fmt("Slurm has {} already, which is slurm.max_jobs.", count_of(jobs_.size(), "job")));
  if (pending >= config.max_pending)
    return wait(Reason::waiting_for_slot, fmt("Slurm has {} pending, which is slurm.max_pending.",
                                              count_of(static_cast<size_t>(pending), "job")));

  if (!descriptors_.admits(*run, means_.runs)) return;

  const slurm::Settings settings = settings_for(run->spec, *run->environment);
  for (const std::string& option : settings.options) {
    if (const std::string problem = slurm::complaint_about(option); !problem.empty()) throw UsageError(problem);
  }
  const slurm::Offer offer = survey_->offer_of(settings.partition);
  const bool on_gpu = wants_gpus(run->resources, run->spec.abilities, offer);
  const std::string model = model_on_slurm(settings, on_gpu);
  const auto estimate = means_.footprints.estimate(*run, model);
  const auto is_sibling = [&](const auto& job) { return job.second->run->record.sweep == run->record.sweep; };
  if (!estimate && run->record.sweep && std::ranges::any_of(jobs_, is_sibling) && (on_gpu || !run->resources.memory))
    return wait(Reason::waiting_for_measurement, "The sweep's first trial is being measured, to size this one's job.");

  const auto submitted = std::make_shared<SubmittedJob>(means_.loop, run);
  std::optional<KnownFootprint> expected;
  if (estimate) expected = {estimate->likely_peak(), estimate->footprint.context, estimate->footprint.shard};
  submitted->grant = {.request = size_job(run->resources, run->record.memory, expected, settings, offer, on_gpu),
                      .offer = offer,
                      .plugins = shared_plugin_folder(*run->environment)};
  if (run->spec.submitter.code) submitted->grant.request.cpus = cores_for_script(submitted->grant.request, offer);
  queue().environment = slurm::outside_any_job(*run->environment);
  run->record.job = {.number = run->record.job.number + 1, .is_live = true};
  submitted->grant.request.name = name_of(run->record);
  jobs_[run->record.id] = submitted;
  ++pending;
  ++descriptors_.workers;
  wait(Reason::waiting_for_slurm, "It is being submitted to Slurm.");
  means_.runs.save(run);
  means_.loop.spawn(submit(submitted));
}

void SlurmPlacement::make_job(const JobPtr& submitted) {
  Grant& grant = submitted->grant;
  grant.job = std::make_shared<slurm::Job>(
      means_.loop, queue(), home_.slurm_streams(), grant.request.name, means_.config.slurm.lease,
      slurm::Job::Waiting{[this, submitted](const wire::Arrived& arrival) { on_arrived(submitted, arrival); },
                          [this, submitted](const Exit& exit) { on_never_ran(submitted, exit); }});
  grant.job->on_over = [this, submitted] { discard(submitted); };
}

Task<> SlurmPlacement::submit(JobPtr submitted) {
  Grant& grant = submitted->grant;
  std::vector<fs::path> plugins;
  plugins.reserve(submitted->run->spec.plugins.size());
  for (const auto& [reference, build] : submitted->run->spec.plugins)
    plugins.emplace_back(means_.plugins.file_of(build));
  try {
    co_await means_.loop.offload([&] {
      make_directories(grant.plugins);
      for (const fs::path& file : plugins) {
        const fs::path copy = grant.plugins / file.filename();
        if (!fs::exists(copy)) write_atomically(copy, read_file(file));
      }
    });
    // So that a later supervisor knows to look for it, and never uses its name again.
    co_await storage_.until_committed();
    if (submitted->is_withdrawn) co_return on_never_ran(submitted, {});
    make_job(submitted);
    JobRecord& record = submitted->run->record.job;
    record.srun = grant.job->submit(children_, grant.request, slurm::outside_any_job(*submitted->run->environment));
    record.grant = encode(grant);
    means_.runs.store(*submitted->run);
    poll_within(Seconds(1));
  } catch (const std::system_error& error) {
    const bool may_pass =
        error.code() == std::errc::too_many_files_open || error.code() == std::errc::resource_unavailable_try_again;
    on_never_ran(submitted, {std::nullopt, error.what(), may_pass ? Intervention::busy : Intervention::none});
  } catch (const std::exception& error) {
    on_never_ran(submitted, {std::nullopt, error.what()});
  }
}

Task<> SlurmPlacement::remove_journal(fs::path journal) {
  if (co_await storage_.try_to_commit()) co_await means_.loop.offload([&] { ::unlink(journal.c_str()); });
}

void SlurmPlacement::on_moved(Run& run) {
  if (run.record.job.number > 0 && !run.record.job.is_live) means_.loop.spawn(remove_journal(journal_of(run.record)));
  const auto found = jobs_.find(run.record.id);
  if (is_active(run.record.state) || found == jobs_.end() || found->second->has_arrived) return;
  found->second->is_withdrawn = true;
  if (found->second->grant.job) found->second->grant.job->kill();
}

void SlurmPlacement::on_arrived(const JobPtr& submitted, const wire::Arrived& arrival) {
  submitted->has_arrived = true;
  submitted->grant.arrival = arrival;
  submitted->grant.shards_a_gpu = survey_ ? survey_->shards_a_gpu(arrival.node) : submitted->grant.offer.shards_a_gpu;
  const RunPtr& run = submitted->run;
  run->record.job.id = arrival.job;
  run->record.job.node = arrival.node;
  run->record.job.grant = encode(submitted->grant);
  Attempt::start(means_.runs, run, std::make_unique<Allocation>(means_, run, submitted->grant));
  // To learn its time limit.
  poll_within(Seconds(5));
}

void SlurmPlacement::on_never_ran(const JobPtr& submitted, const Exit& exit) {
  const RunPtr& run = submitted->run;
  Runs& runs = means_.runs;
  discard(submitted);
  run->record.job.end();
  runs.save(run);
  if (submitted->is_withdrawn) return;
  if (exit.intervention == Intervention::busy) return hold_back("Slurm takes no job for now: " + exit.problem);
  if (exit.intervention == Intervention::refused)
    return runs.move(run, Transition::fail, Reason::refused, "Slurm refused its job:\n" + exit.problem);
  AttemptOutcome outcome = judge({.intervention = exit.intervention});
  if (is_setback(outcome)) outcome = after_setback(outcome, ++run->setbacks, true);
  if (exit.intervention == Intervention::none || outcome.ran_out)
    outcome = {Transition::fail, Reason::error, "Its Slurm job ended before its worker could start:\n" + exit.problem};
  if (outcome.transition == Transition::requeue) return runs.note(*run, "queued", outcome.message);
  runs.move(run, outcome.transition, outcome.reason, outcome.message);
}

void SlurmPlacement::discard(const JobPtr& submitted) {
  submitted->grant.job.reset();
  if (jobs_.erase(submitted->run->record.id) > 0) --descriptors_.workers;
}

}  // namespace engine
