#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <array>
#include <engine_sdk/state.hpp>
#include <sstream>

// Between the ABI's arrays and libtorch's tensors.
namespace engine_sdk::detail {

inline constexpr std::array<std::pair<uint32_t, at::ScalarType>, 10> scalar_types{{{ENGINE_DTYPE_U8, at::kByte},
                                                                                   {ENGINE_DTYPE_I8, at::kChar},
                                                                                   {ENGINE_DTYPE_I16, at::kShort},
                                                                                   {ENGINE_DTYPE_I32, at::kInt},
                                                                                   {ENGINE_DTYPE_I64, at::kLong},
                                                                                   {ENGINE_DTYPE_F16, at::kHalf},
                                                                                   {ENGINE_DTYPE_BF16, at::kBFloat16},
                                                                                   {ENGINE_DTYPE_F32, at::kFloat},
                                                                                   {ENGINE_DTYPE_F64, at::kDouble},
                                                                                   {ENGINE_DTYPE_BOOL, at::kBool}}};

/// Shares the array's memory, which must only be read.
inline at::Tensor view_of(const engine_array& array) {
  const auto* type = std::ranges::find(scalar_types, array.dtype, [](const auto& entry) { return entry.first; });
  if (type == scalar_types.end())
    throw Error(std::string(array.name) + " has a type of element that this build does not know");
  return at::from_blob(const_cast<void*>(array.data), {array.shape, array.rank}, type->second);
}

/// Takes nothing from the device's allocator, so a run that is at its cap can still save.
inline void save_tensor(const Writer& writer, const std::string& name, const at::Tensor& tensor) {
  const auto* type =
      std::ranges::find(scalar_types, tensor.scalar_type(), [](const auto& entry) { return entry.second; });
  if (type == scalar_types.end()) throw Error(name + " has a type of element that cannot be saved");
  at::Tensor plain = tensor.detach().cpu();
  std::vector<char> rearranged;
  if (!plain.is_contiguous()) {
    rearranged.resize(plain.nbytes());
    plain = at::from_blob(rearranged.data(), plain.sizes(), plain.options()).copy_(plain);
  }
  writer.array(name, type->first, plain.sizes(), plain.const_data_ptr(), plain.nbytes());
}

inline void load_tensor(const Reader& reader, const std::string& name, const at::Tensor& tensor) {
  const at::Tensor saved = view_of(reader.array(name));
  if (saved.sizes() != tensor.sizes()) {
    std::ostringstream message;
    message << "the saved " << name << " has the shape " << saved.sizes() << ", and the model's has " << tensor.sizes();
    throw Error(message.str());
  }
  const at::Tensor target = tensor.detach();
  // memcpy where it will do, since what is saved may be unaligned.
  if (target.is_cpu() && target.is_contiguous() && target.dtype() == saved.dtype()) {
    std::memcpy(target.data_ptr(), saved.const_data_ptr(), saved.nbytes());
  } else {
    target.copy_(saved);
  }
}

}  // namespace engine_sdk::detail
