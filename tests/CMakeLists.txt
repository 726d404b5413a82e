set(here ${CMAKE_CURRENT_BINARY_DIR})
file(CONFIGURE OUTPUT ${here}/source-directory CONTENT "${PROJECT_SOURCE_DIR}")
# The tests spend their time waiting, so they are built for the compiler's speed.
add_compile_options(-O0)

if(ENGINE_BUILD_TORCH)
  set(ENGINE_PLUGIN_DIRECTORY ${here}/plugins)
  engine_add_plugin(two_headed TORCH torch/two_headed.cpp)
endif()
# The GPU kit brings the rest ready built.
if(NOT ENGINE_BUILD_PROGRAMS)
  return()
endif()

find_package(Catch2 3 REQUIRED)
find_package(Threads REQUIRED)
include(Catch)
add_custom_target(test_plugins)

# test_plugin(NAME FOLDER SOURCE [MACRO])
function(test_plugin name folder source)
  set(ENGINE_PLUGIN_DIRECTORY ${here}/${folder})
  engine_add_plugin(${name} ${source})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  add_dependencies(test_plugins ${name})
endfunction()

test_plugin(recorder plugins plugins/recorder.cpp)
test_plugin(unruly plugins plugins/unruly.cpp)
test_plugin(forgetful plugins plugins/unruly.cpp FORGETFUL)
test_plugin(gpu_user plugins fake_gpu/model.cpp)
test_plugin(uncounted_gpu_user plugins fake_gpu/model.cpp UNCOUNTED)
test_plugin(not_a_plugin foreign plugins/foreign.c)
test_plugin(from_the_future foreign plugins/foreign.c FROM_THE_FUTURE)
test_plugin(aborts_on_load foreign plugins/foreign.c ABORTS_ON_LOAD)
test_plugin(hangs_on_load foreign plugins/foreign.c HANGS_ON_LOAD)

test_plugin(threaded foreign plugins/foreign.c STARTS_A_THREAD)
target_link_libraries(threaded PRIVATE Threads::Threads)
# What `engine new` writes, and the tutorial's code.
test_plugin(new_callback plugins ../sdk/templates/callback/my_plugin.cpp)
test_plugin(line_fit plugins ../docs/examples/line_fit.cpp)
# Built against the header as it was frozen, and nothing else.
foreach(kind model callback)
  test_plugin(frozen_${kind} plugins compat/abi1/${kind}.c)
  set_target_properties(frozen_${kind} PROPERTIES LINK_LIBRARIES "")
endforeach()

add_library(fake_driver MODULE fake_gpu/nvml.cpp)
target_include_directories(fake_driver SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${here}/fake_driver)

add_executable(ask-tell bench/ask_tell.cpp)
target_link_libraries(ask-tell PRIVATE sweep)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp unit/*.cpp program/*.cpp gpu/*.cpp compat/*.cpp)
add_executable(engine-tests ${sources})
target_include_directories(engine-tests PRIVATE .)
target_link_libraries(engine-tests PRIVATE Catch2::Catch2WithMain checkpoint scheduler sweep)
target_precompile_headers(engine-tests PRIVATE <algorithm> <filesystem> <format> <functional> <map> <random> <set>
  <boost/json/value.hpp> <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp>)
add_dependencies(engine-tests product test_plugins fake_driver)

if(ENGINE_BUILD_TORCH)
  catch_discover_tests(engine-tests PROPERTIES TIMEOUT 600)
  add_executable(engine-torch-tests torch/layer_test.cpp)
  target_include_directories(engine-torch-tests PRIVATE ${PROJECT_SOURCE_DIR}/sdk/torch/src)
  target_link_libraries(engine-torch-tests PRIVATE Catch2::Catch2WithMain engine::torch)
  catch_discover_tests(engine-torch-tests)
  add_dependencies(engine-tests two_headed)
else()
  catch_discover_tests(engine-tests TEST_SPEC "~[torch]~[.]" PROPERTIES TIMEOUT 600)
endif()
