#include "network_spec.hpp"

#include <algorithm>
#include <map>

namespace layers {
namespace {

using namespace engine_sdk;

constexpr const char* a_count = "[1, 1000000000]";

const std::map<std::string, Loss>& losses() {
  static const std::map<std::string, Loss> by_name{{"cross_entropy", Loss::cross_entropy},
                                                   {"binary_cross_entropy", Loss::binary_cross_entropy},
                                                   {"mean_squared_error", Loss::mean_squared_error},
                                                   {"mse", Loss::mean_squared_error},
                                                   {"mean_absolute_error", Loss::mean_absolute_error},
                                                   {"mae", Loss::mean_absolute_error},
                                                   {"huber", Loss::huber}};
  return by_name;
}

Param pair_of(const char* name, const char* help) {
  const Param extent = param::integer("", "").within("[1, 100000]");
  return param::one_of(name, help, {extent, param::array("", "", extent)});
}

Param activation_key() {
  return param::choice("activation", "Applied to its output",
                       {"linear", "relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "swish", "mish",
                        "sigmoid", "tanh", "softplus", "softmax"});
}

Params with_weight_keys(Params own) {
  const std::vector<std::string> initializers{"glorot_uniform", "glorot_normal",    "he_uniform", "he_normal",
                                              "lecun_uniform",  "lecun_normal",     "orthogonal", "random_uniform",
                                              "random_normal",  "truncated_normal", "zeros",      "ones"};
  own.insert(
      own.end(),
      {activation_key().or_else("'linear'"), param::boolean("use_bias", "Add a bias").or_else("true"),
       param::choice("kernel_initializer", "As in Keras", initializers).or_else("'glorot_uniform'").memory_neutral(),
       param::choice("bias_initializer", "As in Keras", {"zeros", "ones", "random_uniform", "random_normal"})
           .or_else("'zeros'")
           .memory_neutral()});
  return own;
}

Params layer_types() {
  const Param padding =
      param::choice("padding", "same keeps the size, over the strides", {"valid", "same"}).or_else("'valid'");
  const Params pool{pair_of("pool_size", "One number, or [height, width]").or_else("2"),
                    pair_of("strides", "The pool's size by default"), padding};
  const Param epsilon =
      param::number("epsilon", "Added to the variance").within("(0, inf)").or_else("1e-3").memory_neutral();
  return {
      param::table("dense", "Every input to every unit",
                   with_weight_keys({param::integer("units", "How many outputs").within(a_count).required()})),
      param::table(
          "conv2d", "A convolution",
          with_weight_keys(
              {param::integer("filters", "How many channels come out").within(a_count).required(),
               pair_of("kernel_size", "One number, or [height, width]").required(),
               pair_of("strides", "How far it moves").or_else("1"), padding,
               pair_of("dilation_rate", "The spacing of its taps").or_else("1"),
               param::integer("groups", "Sets of channels that are kept apart").within(a_count).or_else("1")})),
      param::table("batch_normalization", "Over the batch, for each channel or feature",
                   {param::number("momentum", "Of the running mean and variance, as in Keras")
                        .within("[0, 1]")
                        .or_else("0.99")
                        .memory_neutral(),
                    epsilon}),
      param::table("layer_normalization", "Over the features, or each pixel's channels", {epsilon}),
      param::table("max_pooling2d", "The largest in each window", pool),
      param::table("average_pooling2d", "The mean of each window", pool),
      param::table("global_max_pooling2d", "The largest of each channel", {}),
      param::table("global_average_pooling2d", "The mean of each channel", {}),
      param::table("dropout", "In training, zeroes inputs at random",
                   {param::number("rate", "The share that it zeroes").within("[0, 1)").required()}),
      param::table("flatten", "An image to a row, channel after channel", {}),
      param::table("activation", "An activation alone", {activation_key().required()}),
      param::table("relu", "The activation of that name", {}),
      param::table("softmax", "The activation of that name", {}),
  };
}

int64_t elements(const Shape& shape, const Value& where) {
  constexpr int64_t most = int64_t{1} << 40;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count) || count > most)
      where.reject("the shape " + text(shape) + " is too large for any device.");
  }
  return count;
}

Pair read_pair(const Value& value, Pair otherwise) {
  if (!value.exists()) return otherwise;
  if (value.kind() != ENGINE_VALUE_ARRAY) return {value.integer(), value.integer()};
  if (value.size() != 2) value.reject("expected one number, or two: [height, width].");
  return {value.at(0).integer(), value.at(1).integer()};
}

void plan_window(LayerPlan& layer) {
  const Value& settings = layer.settings;
  const bool convolves = layer.type == "conv2d";
  const Value size = settings[convolves ? "kernel_size" : "pool_size"];
  Window& window = layer.window;
  window.size = read_pair(size, {});
  window.strides = read_pair(settings["strides"], window.size);
  window.dilation = read_pair(settings["dilation_rate"], {1, 1});
  const Pair reach{((window.size[0] - 1) * window.dilation[0]) + 1, ((window.size[1] - 1) * window.dilation[1]) + 1};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t extent = layer.input[axis + 1];
    const int64_t stride = window.strides.at(axis);
    if (settings["padding"].string() == "same")
      window.padding.at(axis) = std::max<int64_t>(((extent - 1) / stride * stride) + reach[axis] - extent, 0);
    if (extent + window.padding.at(axis) < reach[axis]) {
      const Shape image{layer.input[1], layer.input[2]};
      size.reject("this " + layer.type + " covers " + text({reach[0], reach[1]}) + " pixels, and its input has only " +
                  text(image) + ". Use a size of at most " +
                  text({((image[0] - 1) / window.dilation[0]) + 1, ((image[1] - 1) / window.dilation[1]) + 1}) +
                  R"(, or padding = "same".)");
    }
    layer.output[axis + 1] = ((extent + window.padding.at(axis) - reach[axis]) / stride) + 1;
  }
  if (!convolves) return;
  layer.output[0] = settings["filters"].integer();
  if (const int64_t groups = settings["groups"].integer();
      layer.input[0] % groups != 0 || layer.output[0] % groups != 0) {
    settings["groups"].reject("it must divide both the " + std::to_string(layer.input[0]) +
                              " channels that come in and the filters.");
  }
}

LayerPlan plan_layer(const Value& settings, const Shape& input) {
  const std::string index = settings.path().substr(settings.path().rfind('.') + 1);
  LayerPlan layer{settings,
                  settings["type"].string(),
                  settings["name"].exists() ? settings["name"].string() : index,
                  "linear",
                  input,
                  input};
  if (settings["name"].exists() &&
      (layer.name.find('.') != std::string::npos || layer.name.find_first_not_of("0123456789") == std::string::npos)) {
    settings["name"].reject("a layer's name needs a letter, and cannot hold a dot.");
  }
  if (settings["activation"].exists()) layer.activation = settings["activation"].string();
  if (layer.type == "relu" || layer.type == "softmax") layer.activation = layer.type;

  if (layer.type.ends_with("2d") && input.size() != 3) {
    settings.reject(layer.type + " needs an image (channels x height x width), and its input is " + text(input) +
                    ". Put it before any flatten or dense layer.");
  }
  if (layer.type == "dense") {
    if (input.size() != 1)
      settings.reject("dense needs a flat input, and its input is " + text(input) +
                      R"(. Put { type = "flatten" } before it.)");
    layer.output = {settings["units"].integer()};
  } else if (layer.type == "flatten") {
    layer.output = {elements(input, settings)};
  } else if (layer.type.starts_with("global_")) {
    layer.output = {input[0]};
  } else if (layer.type.ends_with("2d")) {
    plan_window(layer);
  }
  elements(layer.output, settings);
  return layer;
}

}  // namespace

std::string text(const Shape& shape) {
  std::string result;
  for (const int64_t extent : shape) result += (result.empty() ? "" : "x") + std::to_string(extent);
  return result;
}

Shape row_shape(const engine_array& array) {
  return array.rank > 1 ? Shape(array.shape + 1, array.shape + array.rank) : Shape{1};
}

Loss loss_named(const Value& name) { return losses().at(name.string()); }

Param loss_key() {
  std::vector<std::string> names;
  for (const auto& [name, loss] : losses()) names.push_back(name);
  return param::choice("loss", "What training minimises; the cross-entropies take logits", names)
      .or_else("'cross_entropy'");
}

Param layers_key(const char* name, const char* help) {
  return param::array(name, help, param::variant("", "", layer_types())).required();
}

Plans plan_layers(const Value& list, Shape input) {
  Plans plans;
  for (const Value& settings : list.items()) {
    plans.push_back(plan_layer(settings, input));
    input = plans.back().output;
  }
  const auto has_weights = [](const LayerPlan& layer) {
    return layer.type == "dense" || layer.type == "conv2d" || layer.type.ends_with("_normalization");
  };
  if (std::ranges::none_of(plans, has_weights))
    list.reject("no layer has weights to train. Add a dense or a conv2d layer.");
  return plans;
}

std::vector<std::string> outputs_for(const Value& loss) {
  if (loss.string().ends_with("cross_entropy")) return {"logits", "probabilities"};
  return {"values"};
}

std::vector<std::string> choose_inputs(Host host, const Value& chosen) {
  std::vector<std::string> offered = host.input_names();
  std::string listed;
  for (const auto& name : offered) listed += (listed.empty() ? "\"" : ", \"") + name + "\"";
  if (chosen.size() == 0 && offered.size() > 1) {
    chosen.reject("the data has several inputs. List those to be joined, as in inputs = [" + listed +
                  "], or name the others in data.target or data.drop.");
  }
  if (chosen.size() == 0) return offered;
  std::vector<std::string> names;
  for (const Value& name : chosen.items()) {
    if (std::ranges::count(offered, names.emplace_back(name.string())) == 0)
      name.reject("the data has no such input. It has " + listed + ".");
  }
  return names;
}

void check_output(Host host, const Plans& plans, const Value& loss) {
  const Loss kind = loss_named(loss);
  const auto keeps_values = [](const LayerPlan& layer) {
    return layer.activation == "linear" &&
           (layer.type == "dropout" || layer.type == "flatten" || layer.type == "activation");
  };
  const LayerPlan& last = plans.back();
  const auto shaping = std::ranges::find_if_not(plans.rbegin(), plans.rend(), keeps_values);
  const std::string activation = shaping != plans.rend() ? shaping->activation : "";
  const bool classifies = kind == Loss::cross_entropy;
  if ((classifies || kind == Loss::binary_cross_entropy) && (activation == "softmax" || activation == "sigmoid")) {
    shaping->settings.reject(loss.string() + " takes logits, and applies the " + (classifies ? "softmax" : "sigmoid") +
                             " itself. Remove this final " + activation + ".");
  }

  if (host.purpose() == ENGINE_PURPOSE_PREDICT) return;
  const Value classes = host.data_info("target")["classes"];
  const Shape target = row_shape(*host.data("train", "target"));
  const auto demand = [&](const std::string& why, int64_t units) {
    last.settings.reject(why + ", and the last layer gives " + text(last.output) +
                         R"(. End with { type = "dense", units = )" + std::to_string(units) + " }.");
  };
  if (classifies) {
    if (!classes.exists())
      loss.reject(
          R"(cross_entropy needs class numbers, and the data's targets are not. For regression, use "mean_squared_error".)");
    if (last.output.size() != 1 || last.output[0] < classes.integer())
      demand("the data has " + std::to_string(classes.integer()) + " classes", classes.integer());
    return;
  }
  if (kind == Loss::binary_cross_entropy && classes.exists() && classes.integer() > 2) {
    loss.reject("the data has " + std::to_string(classes.integer()) + R"( classes, not two. Use "cross_entropy".)");
  }
  if (kind != Loss::binary_cross_entropy && host.data_info("target")["class_names"].exists())
    loss.reject(R"(the data's targets are classes, and not amounts. Use "cross_entropy".)");
  if (elements(last.output, loss) != elements(target, loss))
    demand("each target has the size " + text(target), elements(target, loss));
}

}  // namespace layers
