#include "worker/inference/inference_job.hpp"

#include "data/prediction_file.hpp"
#include "run/folder.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"
#include "text/sha256.hpp"
#include "worker/abi/own_data.hpp"
#include "worker/abi/state_io.hpp"
#include "worker/fit/checkpointer.hpp"
#include "worker/inputs/initial_weights.hpp"
#include "worker/inputs/inputs.hpp"

namespace engine {
namespace {

using wire::Outcome;

constexpr Seconds progress_period{0.1};

/// Where a prediction stands, in its run's folder.
struct PredictionProgress {
  std::string inputs;  ///< a hash of the weights and the data
  PredictionFile::ResumePoint mark;
  Seconds seconds{};
};
BOOST_DESCRIBE_STRUCT(PredictionProgress, (), (inputs, mark, seconds))

}  // namespace

std::string output_for(const Inference& inference, const Model& model) {
  const auto offered = model.outputs();
  if (offered.empty()) {
    throw PluginFailure(ENGINE_INVALID, fmt("'{}' cannot predict: it declares no outputs.", model.name()),
                        "model.plugin");
  }
  const auto has = [&](const std::string& name) { return std::ranges::count(offered, name) > 0; };
  // People read a table, and programs an array.
  if (inference.output.empty())
    return is_csv(inference.out) && has("probabilities") ? "probabilities" : offered.front();
  if (has(inference.output)) return inference.output;
  throw PluginFailure(ENGINE_INVALID,
                      fmt("it has no output '{}'.{}", inference.output, suggest(inference.output, offered)), "model");
}

InferenceJob::InferenceJob(const wire::Job& job, const Inference& inference, SupervisorChannel& channel, Host& host,
                           Model& model, Chain& chain)
    : job_(job),
      inference_(inference),
      channel_(channel),
      host_(host),
      model_(model),
      chain_(chain),
      data_(host.data()),
      lock_(lock_folder(job.run_dir, job.token)),
      memory_(job, channel, host, model),
      watchdog_(job, channel, host, model) {
  host_.attach_without_training(this);
}

wire::Ended InferenceJob::run() {
  wire::Ended ended;
  try {
    start();
    inference_.predicts() ? predict() : evaluate();
    send_progress();
    ended = ending_.value_or(ended);
  } catch (...) {
    ended = ending_for_exception();
    if (ended.shortage) memory_.fill_in(*ended.shortage);
  }
  model_.end({sizeof(engine_stop), ended.reason.c_str(), ended.message.c_str(), ENGINE_AT_BATCH,
              static_cast<uint32_t>(ended.outcome)});
  return ended;
}

void InferenceJob::start() {
  // A hard link to the weights, so that it resumes with the same ones when their run has trained on or been removed.
  const fs::path weights = fs::path(job_.run_dir) / folder::weights;
  commit_own_data();
  if (!fs::exists(weights)) {
    open_weights(initial_weights(host_.experiment()));
    if (data_ != nullptr) write_preprocessing(job_.run_dir, data_->learnt());
    link_atomically(fs::canonical(initial_weights(host_.experiment())), weights);
  }
  plan_ = model_.create();
  chain_.create();
  load_initial_weights(weights, host_, model_);
  last_step_ = Clock::now();
}

void InferenceJob::evaluate() {
  if (plan_.validation_steps == 0)
    throw PluginFailure(ENGINE_INVALID, fmt("'{}' has no validation to be scored by.", model_.name()), "model.plugin");
  steps_ = std::max<int64_t>(plan_.validation_steps, 0);
  model_.begin(ENGINE_PHASE_VALIDATE);
  while (step_ != plan_.validation_steps) {
    if (!keep_running()) return;
    const uint32_t answer = model_.step(ENGINE_PHASE_VALIDATE);
    if (answer == ENGINE_EPOCH_DONE || answer == ENGINE_FINISHED) break;
    if (answer == ENGINE_STEPPED) count_step();
    host_.run().validation_batch = step_;
  }
  json::object validated;
  model_.read_metrics(ENGINE_PHASE_VALIDATE, validated);
  json::object scores;
  for (const auto& [name, value] : validated) scores[fmt("test_{}", std::string_view(name).substr(4))] = value;
  finish(scores,
         fmt("Scored {}.", count_of(data_ != nullptr ? data_->rows("validation") : model_.given_rows(), "row")));
}

void InferenceJob::predict() {
  const json::value& settings = member(host_.experiment(), "fit");
  const auto batch_size = decoded<int64_t>(member(settings, "batch_size"));
  const Seconds period(quantity_of(member(settings, "checkpoint_every")));
  const int64_t rows = data_ != nullptr ? data_->rows("predict") : model_.given_rows();
  const std::string output = output_for(inference_, model_);
  const fs::path folder = job_.run_dir;
  const std::string inputs =
      sha256(MappedFile(folder / folder::weights).bytes()) +
      (data_ != nullptr ? text_of(data_->hashes().at(inference_.data)) : sha256(dump_json(host_.inputs())));

  PredictionFile file(inference_.out, rows, data_ != nullptr ? layout_for(*data_, output) : model_.csv_layout(output));
  const auto saved = try_read_file(folder / folder::bookmark);
  const PredictionProgress last = saved ? decoded<PredictionProgress>(parse_json(*saved)) : PredictionProgress{inputs};
  if (!file.resume_from(last.inputs == inputs ? last.mark : PredictionFile::ResumePoint{}) || last.inputs != inputs) {
    host_.record_event("warning", fmt("{} changed since it stopped, so it starts again from the first row.",
                                      last.inputs == inputs ? inference_.out + " has" : "Its data or weights have"));
  }
  earlier_attempts_ = last.seconds;
  steps_ = (rows + batch_size - 1) / batch_size;
  host_.run().step = step_ = (file.rows_written() + batch_size - 1) / batch_size;
  if (step_ > 0) host_.record_event("resumed", fmt("After {} of {} rows.", file.rows_written(), rows));

  auto last_save = Clock::now();
  const auto save = [&] {
    channel_.report_saving(Bytes(0));
    const PredictionProgress now{inputs, file.sync(), earlier_attempts_ + (Clock::now() - began_)};
    write_atomically(folder / folder::bookmark, dump_json(encode(now)));
    last_save = Clock::now();
  };
  while (file.rows_written() < rows && keep_running()) {
    const int64_t first = file.rows_written();
    const int64_t count = std::min(batch_size, rows - first);
    ArrayVisitor writer(host_, [&](const engine_array& predicted) { file.append(predicted, count); });
    model_.predict(output, first, count, writer);
    if (file.rows_written() != first + count)
      throw std::runtime_error(model_.name() + " must predict one array a batch");
    count_step();
    if (last_step_ - last_save >= period) save();
  }
  save();
  if (file.rows_written() == rows)
    finish({}, fmt("Wrote the {} of {} to {}.", output, count_of(rows, "row"), inference_.out));
}

bool InferenceJob::keep_running() {
  if (channel_.has_updates()) {
    const auto commands = channel_.take_commands();
    memory_.apply_limit();
    for (const wire::Command& command : commands) {
      const std::string error = chain_.deliver(command.name, command.arguments);
      if (command.ticket != 0) channel_.send(wire::CommandDone{command.ticket, 0, {step_}, error});
    }
  }
  if (Clock::now() - last_progress_ >= progress_period) send_progress();
  return !ending_;
}

void InferenceJob::count_step() {
  const auto now = Clock::now();
  const Seconds taken = now - std::exchange(last_step_, now);
  timer_.add(taken);
  host_.run().step = ++step_;
  watchdog_.expect_steps(static_cast<double>(steps_));
  watchdog_.on_step(now, taken);
  if (timer_.steps() != StepTimer::warmup_steps) return;
  // The engine's own batches are all alike.
  if (data_ == nullptr) model_.rehearse();
  memory_.measure();
  last_step_ = Clock::now();
}

void InferenceJob::send_progress() {
  last_progress_ = Clock::now();
  wire::Progress progress{step_, step_, steps_, false, timer_.average(), earlier_attempts_ + (last_progress_ - began_)};
  progress.epochs = 1;
  progress.warning = watchdog_.warning();
  memory_.fill_in(progress);
  channel_.send(progress);
}

void InferenceJob::finish(const json::object& metrics, const std::string& message) {
  if (step_ < StepTimer::warmup_steps && timer_.steps() == step_) memory_.measure();
  send_progress();
  channel_.send(wire::Reported{{1, step_, earlier_attempts_ + (Clock::now() - began_), metrics}, 1});
  ending_ = wire::Ended{Outcome::finish, "finished", message};
}

void InferenceJob::request_stop(const engine_stop& request) {
  // A request to finish is already met: the job is a single pass.
  if (request.outcome == ENGINE_FINISH || ending_) return;
  ending_ =
      wire::Ended{request.outcome == ENGINE_SUSPEND ? Outcome::suspend : Outcome::fail,
                  request.reason != nullptr ? request.reason : "", request.message != nullptr ? request.message : ""};
}

}  // namespace engine
