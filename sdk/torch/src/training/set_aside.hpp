#pragma once

#include <unistd.h>

#include <cstdio>
#include <memory>

#include "data/arrays.hpp"
#include "optimizer/optimizer.hpp"

namespace engine_sdk::detail {

/// Tensors' values, in a file that has no name. A copy in memory would count in the footprint that is being measured.
class SetAside {
 public:
  SetAside(NamedTensors tensors, std::string folder) : tensors_(std::move(tensors)) {
    std::string path = std::move(folder) + "/.rehearsal-XXXXXX";
    file_.reset(::fdopen(::mkstemp(path.data()), "w+"));
    ::unlink(path.c_str());
    require(file_ != nullptr);
    for (const auto& [name, tensor] : tensors_) {
      const at::Tensor plain = tensor.detach().cpu().contiguous();
      require(std::fwrite(plain.const_data_ptr(), 1, plain.nbytes(), file_.get()) == plain.nbytes());
    }
  }

  void put_back() const {
    require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
    for (const auto& [name, tensor] : tensors_) {
      const at::Tensor target = tensor.detach();
      const at::Tensor plain = target.cpu().contiguous();
      require(std::fread(plain.data_ptr(), 1, plain.nbytes(), file_.get()) == plain.nbytes());
      if (!plain.is_same(target)) target.copy_(plain);
    }
  }

 private:
  static void require(bool has_worked) {
    if (!has_worked) throw Error("the weights could not be set aside in the run's folder. Its disk may be full");
  }

  NamedTensors tensors_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace engine_sdk::detail
