#include "layers/randomness.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/native_dropout.h>
#include <torch/library.h>

namespace engine_sdk::detail {
namespace {

constexpr c10::DispatchKey diverted = c10::DispatchKey::CustomRNGKeyId;

thread_local const Randomness* scope = nullptr;

/// A tensor like `part` for the whole batch, or none if `part` does not have a row for each of this replica's.
at::Tensor widened(const at::Tensor& part) {
  if (scope == nullptr) return {};
  const Share& share = scope->share();
  if (share.rows == share.total || part.dim() == 0 || part.size(0) != share.rows) return {};
  auto shape = part.sizes().vec();
  shape.front() = share.total;
  return at::empty(shape, part.options(), part.suggest_memory_format());
}

at::Tensor own_rows(const at::Tensor& whole) { return whole.narrow(0, scope->share().first, scope->share().rows); }

/// Stands in for every operation that takes a generator.
void draw(const c10::OperatorHandle& operation, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = operation.schema();
  const auto arguments = stack->end() - std::ssize(schema.arguments());
  c10::IValue& generator = arguments[schema.argumentIndexWithName("generator").value_or(0)];
  if (scope != nullptr && generator.isNone() && !keys.has_backend(c10::BackendComponent::CUDABit))
    generator = scope->on_cpu();
  const bool only_fills =
      schema.name().ends_with('_') && arguments->isTensor() &&
      std::none_of(arguments + 1, stack->end(), [](const c10::IValue& argument) { return argument.isTensor(); });
  const at::Tensor part = only_fills ? arguments->toTensor() : at::Tensor();
  const at::Tensor whole = only_fills ? widened(part) : at::Tensor();
  if (whole.defined()) *arguments = whole;
  operation.redispatchBoxed(keys.remove(diverted), stack);
  if (whole.defined()) stack->back() = part.copy_(own_rows(whole));
}

/// A GPU's dropout, which draws for itself.
std::tuple<at::Tensor, at::Tensor> drop_out(const at::Tensor& input, double rate, std::optional<bool> training) {
  const c10::impl::ExcludeDispatchKeyGuard undiverted(diverted);
  const at::Tensor whole = widened(input);
  if (!whole.defined() || !training.value_or(true) || rate >= 1) return at::native_dropout(input, rate, training);
  const at::Tensor mask = own_rows(std::get<1>(at::native_dropout(whole, rate, training))).clone();
  return {input.mul(mask).mul_(1 / (1 - rate)), mask};
}

/// Never undone: libtorch may outlive this library's statics.
bool divert_draws() {
  auto* everything = new torch::Library(torch::Library::IMPL, "_", diverted, __FILE__, __LINE__);
  everything->fallback(torch::CppFunction::makeFallthrough());
  auto* aten = new torch::Library(torch::Library::IMPL, "aten", diverted, __FILE__, __LINE__);
  aten->impl("native_dropout", TORCH_FN(drop_out));
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto operation = dispatcher.findSchema(name);
    if (name.name.starts_with("aten::") && operation && operation->schema().argumentIndexWithName("generator"))
      aten->impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<draw>());
  }
  return true;
}

}  // namespace

Randomness::Randomness(at::Device device, bool has_siblings) : has_siblings_(has_siblings) {
  generators_.push_back(has_siblings ? at::detail::createCPUGenerator() : at::detail::getDefaultCPUGenerator());
  if (device.is_cuda()) generators_.push_back(at::globalContext().defaultGenerator(device));
  if (has_siblings) {
    [[maybe_unused]] static const bool once = divert_draws();
  }
}

void Randomness::start(uint64_t seed, Share share) {
  share_ = share;
  for (at::Generator& generator : generators_) generator.set_current_seed(seed);
}

Randomness::State Randomness::state() const {
  State state(generators_.size());
  std::ranges::transform(generators_, state.begin(), &at::Generator::get_state);
  return state;
}

void Randomness::restore(const State& state) {
  for (size_t index = 0; index < state.size(); ++index) generators_[index].set_state(state[index]);
}

Randomness::Scope::Scope(const Randomness& randomness) : before_(std::exchange(scope, &randomness)) {
  if (randomness.has_siblings_) diversion_.emplace(diverted);
}

Randomness::Scope::~Scope() { scope = before_; }

}  // namespace engine_sdk::detail
