cmake_minimum_required(VERSION 3.25)
project(engine VERSION 0.1.0 LANGUAGES C CXX)

option(ENGINE_BUILD_PROGRAMS "Build engine and engine-worker; without them, only plugins" ON)
option(ENGINE_BUILD_TORCH "Build the libtorch layer and the models on it" ON)
option(ENGINE_BUILD_TESTS "Build the tests" ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(ENGINE_PLUGIN_DIRECTORY ${PROJECT_BINARY_DIR}/lib/engine/plugins)

# Designated initializers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)

# All but the tests, and the part of that which needs no libtorch.
add_custom_target(product)
add_custom_target(core)
add_dependencies(product core)

add_subdirectory(sdk)
add_subdirectory(plugins)
if(ENGINE_BUILD_PROGRAMS)
  add_subdirectory(engine)
endif()
if(ENGINE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# The product without the models that only experiments/large/ uses, and that take long to compile.
get_target_property(demo_parts product MANUALLY_ADDED_DEPENDENCIES)
list(REMOVE_ITEM demo_parts bilm efficientdet)
add_custom_target(demo)
add_dependencies(demo ${demo_parts})
