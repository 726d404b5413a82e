list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR}/../cmake)
find_package(Libtorch REQUIRED)
find_package(Threads REQUIRED)

add_library(engine_torch STATIC
  src/arena.cpp src/declarations.cpp src/device_memory.cpp src/fused.cpp src/kernels.cpp src/layers.cpp src/optimizer.cpp src/randomness.cpp
  src/trainer.cpp src/update_rule.cpp)
add_library(engine::torch ALIAS engine_torch)
set_target_properties(engine_torch PROPERTIES
  CXX_STANDARD 20 POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(engine_torch PUBLIC include)
target_link_libraries(engine_torch PUBLIC engine::sdk Libtorch::Libtorch Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(src/kernels.cpp src/update_rule.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=off")

if(Libtorch_HAS_CUDA)
  target_sources(engine_torch PRIVATE src/cuda_memory.cpp)
  set_source_files_properties(src/declarations.cpp src/device_memory.cpp PROPERTIES COMPILE_DEFINITIONS ENGINE_TORCH_CUDA)
endif()
