#pragma once

#include <ATen/ops/scalar_tensor.h>

#include <engine_sdk/torch/model.hpp>
#include <sstream>

#include "data/arrays.hpp"

namespace engine_sdk::detail {

/// Each metric's mean over the examples so far, and what was collected from them. A GPU's sums stay on it until they
/// are read.
class RunningMeans {
 public:
  void clear() {
    sums_.clear();
    summary_ = {};
  }

  /// Never saved, since a validation that is resumed starts again.
  void collect(const std::string& name, const at::Tensor& values) {
    std::vector<float>& list = summary_.collected[name];
    list.insert(list.end(), values.const_data_ptr<float>(), values.const_data_ptr<float>() + values.numel());
  }

  void add(const std::string& name, const at::Tensor& mean, int64_t examples) {
    auto sum = std::ranges::find(sums_, name, &Sum::name);
    if (sum == sums_.end()) sum = sums_.insert(name == "loss" ? sums_.begin() : sums_.end(), {name});
    sum->totals.examples += examples;
    if (mean.is_cpu()) {
      sum->totals.value += mean.item<double>() * static_cast<double>(examples);
      return;
    }
    if (!sum->on_device.defined())
      sum->on_device = at::scalar_tensor(sum->totals.value, mean.options().dtype(at::kDouble));
    sum->on_device.add_(mean.reshape({}), examples);
  }

  void report(const TorchModel& model, const MetricSink& sink) {
    for (Sum& sum : sums_)
      sink.put(sum.name, summary_.means[sum.name] = sum.read().value / static_cast<double>(sum.totals.examples));
    if (!sums_.empty() || !summary_.collected.empty()) model.summarize(summary_, sink);
  }

  void save(const Writer& writer) {
    std::string names;
    for (Sum& sum : sums_) {
      names += sum.name + '\0';
      writer.value("metrics/" + sum.name, sum.read());
    }
    writer.text("metrics", names);
  }

  void load(const Reader& reader) {
    clear();
    std::istringstream names{std::string(reader.text("metrics"))};
    for (std::string name; std::getline(names, name, '\0');)
      reader.value("metrics/" + name, sums_.emplace_back(name).totals);
  }

 private:
  struct Totals {
    double value = 0;
    int64_t examples = 0;
  };

  struct Sum {
    std::string name;
    Totals totals;
    at::Tensor on_device;

    const Totals& read() {
      if (on_device.defined()) totals.value = on_device.item<double>();
      return totals;
    }
  };

  std::vector<Sum> sums_;
  Summary summary_;
};

}  // namespace engine_sdk::detail
