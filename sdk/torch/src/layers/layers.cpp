#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>
#include <engine_sdk/torch/layers.hpp>
#include <span>

#include "layers/autocast.hpp"
#include "layers/layer_context.hpp"

namespace engine_sdk {
namespace {

using detail::LayerContext;
using detail::Phase;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using Stretch = std::span<const Layers::Layer>;

/// Runs one layer, with a hook that tells the tracker when the backward pass reaches it.
at::Tensor run(LayerContext& context, const Layers::Layer& layer, const at::Tensor& input) {
  detail::PhaseTracker& tracker = context.tracker;
  tracker.enter(tracker.phase(), &layer.name);
  at::Tensor output = layer.forward(input);
  if (output.grad_fn()) output.register_hook([&](const at::Tensor&) { tracker.enter(Phase::backward, &layer.name); });
  return output;
}

/// Runs layers until `ends_here(output)`, and gives how many that was.
template <class Until>
size_t run_until(LayerContext& context, Stretch layers, at::Tensor& x, Until ends_here) {
  detail::PhaseTracker& tracker = context.tracker;
  const bool counts = tracker.is_profiling() && tracker.phase() == Phase::forward;
  size_t done = 0;
  for (bool ends = false; !ends && done < layers.size(); ++done) {
    const int64_t before = counts ? tracker.in_use() : 0;
    at::Tensor output = run(context, layers[done], x);
    const int64_t with_both = counts ? tracker.in_use() : 0;
    x = std::move(output);
    if (counts) tracker.keep(layers[done].name, with_both - before);
    if (counts && done > 0) tracker.keep(layers[done - 1].name, tracker.in_use() - with_both);
    ends = ends_here(x);
  }
  tracker.enter(tracker.phase());
  return done;
}

constexpr auto never = [](const at::Tensor&) { return false; };

/// Layers whose activations were not kept, and what it takes to run them again.
struct Segment : torch::CustomClassHolder {
  LayerContext* context = nullptr;
  Stretch layers;
  detail::Randomness::State random_state;
  bool copies_input = false;
  at::Tensor output;
};

/// Its inputs are the segment's, and then every weight that is trained.
struct Recompute : torch::autograd::Function<Recompute> {
  static at::Tensor forward(AutogradContext* node, at::TensorList inputs, const c10::intrusive_ptr<Segment>& segment) {
    node->save_for_backward({inputs.front()});
    node->saved_data["segment"] = c10::IValue::make_capsule(segment);
    return std::move(segment->output);
  }

  static variable_list backward(AutogradContext* node, variable_list output_gradients) {
    const auto segment = c10::static_intrusive_pointer_cast<Segment>(node->saved_data["segment"].toCapsule());
    LayerContext& context = *segment->context;
    const at::Tensor saved = node->get_saved_variables().front();
    const at::Tensor input = saved.detach().set_requires_grad(saved.requires_grad());
    const auto random_state = context.randomness.state();
    std::vector<at::Tensor> buffers(context.buffers.size());
    std::ranges::transform(context.buffers, buffers.begin(), [](const at::Tensor& buffer) { return buffer.clone(); });

    at::Tensor output;
    {
      const c10::AutoGradMode with_gradients(true);
      const detail::Autocast autocast(context.device.type(), context.in_bf16);
      const detail::Randomness::Scope random(context.randomness);
      context.randomness.restore(segment->random_state);
      output = segment->copies_input ? input.clone() : input;
      run_until(context, segment->layers, output, never);
    }
    variable_list wanted = context.trained;
    if (input.requires_grad()) wanted.insert(wanted.begin(), input);
    variable_list gradients = output.requires_grad()
                                  ? torch::autograd::grad({output}, wanted, output_gradients, false, false, true)
                                  : variable_list(wanted.size());
    // A running mean must not move twice. Other nodes may have saved it, so its version stays as it is.
    for (size_t index = 0; index < buffers.size(); ++index)
      context.buffers[index].variable_data().copy_(buffers[index]);
    context.randomness.restore(random_state);
    if (!input.requires_grad()) gradients.emplace(gradients.begin());
    gradients.emplace_back();
    return gradients;
  }
};

/// Keeps only the outputs that end segments. A segment ends once it has made the square root of the number of layers
/// times as many bytes as it would keep, which balances the two and cuts where an image has just shrunk.
at::Tensor run_in_segments(LayerContext& context, Stretch layers, at::Tensor x) {
  const double ratio = std::max(2.0, std::sqrt(static_cast<double>(layers.size())));
  for (bool is_first = true; !layers.empty(); is_first = false) {
    const auto segment = c10::make_intrusive<Segment>();
    segment->context = &context;
    segment->random_state = context.randomness.state();
    // Its first layer may work in place. The very first may not, since the batch is not its own.
    segment->copies_input = !is_first;
    const int64_t version = x._version();
    {
      const c10::NoGradGuard no_gradients;
      segment->output = is_first ? x : x.clone();
      double made = 0;
      segment->layers = layers.first(run_until(context, layers, segment->output, [&](const at::Tensor& output) {
        made += static_cast<double>(output.nbytes());
        return made >= ratio * static_cast<double>(output.nbytes());
      }));
    }
    if (x._version() != version)
      throw Error("the layer '" + layers.front().name + "' overwrites its input, so it cannot be recomputed");
    variable_list inputs = context.trained;
    inputs.insert(inputs.begin(), x);
    x = Recompute::apply(at::TensorList(inputs), segment);
    layers = layers.subspan(segment->layers.size());
  }
  return x;
}

}  // namespace

LayerContext*& detail::LayerContext::current() {
  thread_local LayerContext* context = nullptr;
  return context;
}

at::Tensor Layers::operator()(at::Tensor x) const {
  LayerContext* context = LayerContext::current();
  if (context == nullptr) {
    for (const Layer& layer : layers_) x = layer.forward(x);
    return x;
  }
  context->has_run_layers = true;
  // Layers within a layer are recomputed with it.
  if (context->recomputes && c10::GradMode::is_enabled() && context->tracker.phase() == Phase::forward)
    return run_in_segments(*context, layers_, std::move(x));
  run_until(*context, layers_, x, never);
  return x;
}

}  // namespace engine_sdk
