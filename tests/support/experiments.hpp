#pragma once

#include <cstring>

#include "checkpoint/safetensors.hpp"
#include "support/sandbox.hpp"
#include "text/sha256.hpp"

// Experiments that several tests start from. Each ends inside a table that more keys can follow, as it says.
namespace engine::test {

/// Ends inside [fit].
inline std::string replay(const std::string& metrics, int epochs, const std::string& more_model = "") {
  return fmt("[model]\nplugin = 'replay'\nmetrics = {{ {} }}\n{}\n[fit]\nepochs = {}\n", metrics, more_model, epochs);
}

/// Goes on until it is told otherwise. Ends inside [fit].
inline std::string endless(int steps_per_epoch = 1000000) {
  return replay("loss = [1.0], val_loss = [1.0]", 1000000,
                fmt("steps_per_epoch = {}\nstep_time = '2ms'", steps_per_epoch));
}

/// The test model that misbehaves to order. Ends inside [fit].
inline std::string unruly(const std::string& keys, int epochs = 1) {
  return fmt("[model]\nplugin = 'unruly'\n{}\n[fit]\nepochs = {}\n", keys, epochs);
}

inline std::string callback(const std::string& plugin, const std::string& options = "") {
  return fmt("\n[[callbacks]]\nplugin = '{}'\n{}\n", plugin, options);
}

/// Fashion-MNIST, or where only its test set can travel, that.
inline std::string real_data() {
  const std::string folder = variable(current_environment(), "ENGINE_TEST_DATA");
  return folder.empty() ? "fashion-mnist" : folder;
}

/// Ends inside [fit].
inline std::string network(const std::string& layers, const std::string& fit, double validation_split = 0.02) {
  return fmt("[model]\nplugin = 'sequential'\nlayers = [{}]\n[data]\nsource = '{}'\nvalidation_split = {}\n[fit]\n{}\n",
             layers, real_data(), validation_split, fit);
}

inline std::string mlp_layers(int width) {
  return fmt(
      "{{ type = 'flatten' }}, {{ type = 'dense', units = {}, activation = 'relu', name = 'hidden' }}, {{ type = "
      "'dense', units = 10 }}",
      width);
}

inline std::string cnn_layers(int filters) {
  return fmt(
      "{{ type = 'conv2d', filters = {0}, kernel_size = 3, activation = 'relu', name = 'conv' }}, {{ type = "
      "'batch_normalization', name = 'norm' }},"
      "{{ type = 'max_pooling2d' }}, {{ type = 'conv2d', filters = {0}, kernel_size = 3, activation = 'relu' }},"
      "{{ type = 'flatten' }}, {{ type = 'dropout', rate = 0.3 }}, {{ type = 'dense', units = 10, name = 'head' }}",
      filters);
}

/// The test model on the libtorch layer. Ends inside [fit].
inline std::string two_headed(const std::string& keys = "") {
  return fmt(
      "[model]\nplugin = 'two_headed'\n{}\n[data]\nsource = '{}'\nvalidation_split = 0.02\n[fit]\nepochs = "
      "2\nsteps_per_epoch = 100\n",
      keys, real_data());
}

inline std::string weights_of(const Json& run) {
  return sha256(read_file(fs::path(run["dir"].text()) / "weights.safetensors"));
}

/// The one weight of `replay` and `unruly`: the epoch in which it last trained.
inline int64_t epoch_in(const fs::path& weights) {
  SafetensorsReader file(weights);
  int64_t epoch = 0;
  std::memcpy(&epoch, file.arrays_under("epoch").front()->data, sizeof epoch);
  return epoch;
}

inline fs::path folder_of(const Json& run) { return run["dir"].text(); }

}  // namespace engine::test
