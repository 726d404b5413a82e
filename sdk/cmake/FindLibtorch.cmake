# Finds libtorch in a conda environment, a pip wheel's torch/ folder or an unpacked archive, on CMAKE_PREFIX_PATH.
# Torch's own package wants nvcc for a CUDA build, and nothing here compiles a kernel.
#
# Defines Libtorch::Libtorch and Libtorch_HAS_CUDA.

find_path(Libtorch_INCLUDE_DIR torch/csrc/api/include/torch/torch.h)
cmake_path(GET Libtorch_INCLUDE_DIR PARENT_PATH libtorch_root)
foreach(name c10 torch_cpu c10_cuda torch_cuda)
  find_library(Libtorch_${name} ${name} PATHS ${libtorch_root}/lib NO_DEFAULT_PATH)
endforeach()

set(libtorch_required Libtorch_INCLUDE_DIR Libtorch_c10 Libtorch_torch_cpu)
set(Libtorch_HAS_CUDA OFF)
if(Libtorch_torch_cuda)
  set(Libtorch_HAS_CUDA ON)
  # conda's layout, a toolkit's, then the nvidia-* wheels' beside torch.
  set(libtorch_cuda_roots ${libtorch_root}/targets/x86_64-linux ${libtorch_root}/targets/sbsa-linux $ENV{CUDA_HOME}
    /usr/local/cuda ${libtorch_root}/../nvidia/cu13 ${libtorch_root}/../nvidia/cuda_runtime)
  find_path(Libtorch_CUDA_INCLUDE_DIR cuda_runtime_api.h HINTS ${libtorch_cuda_roots} PATH_SUFFIXES include)
  # A wheel must be given its own runtime, whatever else is installed.
  find_library(Libtorch_cudart NAMES libcudart.so.13 libcudart.so.12 NAMES_PER_DIR PATH_SUFFIXES lib lib64
    HINTS ${libtorch_root} ${libtorch_root}/../nvidia/cu13 ${libtorch_root}/../nvidia/cuda_runtime ${libtorch_cuda_roots})
  list(APPEND libtorch_required Libtorch_CUDA_INCLUDE_DIR Libtorch_cudart)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libtorch REQUIRED_VARS ${libtorch_required}
  REASON_FAILURE_MESSAGE "Put libtorch's folder on CMAKE_PREFIX_PATH. For a pip PyTorch it is torch.__path__[0]. In the engine's source, `./dev install PREFIX` installs an engine that has its own.")

if(Libtorch_FOUND AND NOT TARGET Libtorch::Libtorch)
  add_library(Libtorch::Libtorch INTERFACE IMPORTED GLOBAL)
  target_include_directories(Libtorch::Libtorch INTERFACE ${Libtorch_INCLUDE_DIR} ${Libtorch_INCLUDE_DIR}/torch/csrc/api/include)
  target_link_libraries(Libtorch::Libtorch INTERFACE ${Libtorch_torch_cpu} ${Libtorch_c10})
  target_link_options(Libtorch::Libtorch INTERFACE LINKER:--allow-shlib-undefined)
  if(Libtorch_HAS_CUDA)
    target_include_directories(Libtorch::Libtorch INTERFACE ${Libtorch_CUDA_INCLUDE_DIR})
    # torch_cuda registers its kernels as it loads; no symbol refers to it.
    target_link_libraries(Libtorch::Libtorch INTERFACE
      -Wl,--push-state,--no-as-needed ${Libtorch_torch_cuda} -Wl,--pop-state ${Libtorch_c10_cuda} ${Libtorch_cudart})
  endif()
endif()
