list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR}/../cmake)
find_package(Libtorch REQUIRED)
find_package(Threads REQUIRED)

add_library(engine_torch STATIC
  src/memory/arena.cpp src/declarations.cpp src/memory/device_memory.cpp src/ops/fused.cpp src/ops/kernels.cpp
  src/layers/layers.cpp src/layers/randomness.cpp src/optimizer/optimizer.cpp src/optimizer/update_rule.cpp src/training/trainer.cpp
  src/training/fault_site.cpp)
add_library(engine::torch ALIAS engine_torch)
set_target_properties(engine_torch PROPERTIES
  CXX_STANDARD 20 POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(engine_torch PUBLIC include PRIVATE src)
target_link_libraries(engine_torch PUBLIC engine::sdk Libtorch::Libtorch Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(src/ops/kernels.cpp src/optimizer/update_rule.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")

# Parsing libtorch's headers is over half of compiling a model. A lone plugin has too few files to gain by this.
if(ENGINE_BUILD_PROGRAMS)
  target_precompile_headers(engine_torch PRIVATE <torch/nn/module.h>)
  set_source_files_properties(src/declarations.cpp src/memory/arena.cpp src/memory/cuda_memory.cpp src/memory/device_memory.cpp
    src/ops/kernels.cpp src/optimizer/update_rule.cpp src/training/fault_site.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

if(Libtorch_HAS_CUDA)
  target_sources(engine_torch PRIVATE src/memory/cuda_memory.cpp)
  set_source_files_properties(src/declarations.cpp src/memory/device_memory.cpp PROPERTIES COMPILE_DEFINITIONS ENGINE_TORCH_CUDA)
endif()
