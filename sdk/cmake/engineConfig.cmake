# find_package(engine) gives engine_add_plugin(), and the headers as engine::sdk.
get_filename_component(engine_prefix ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
# The engine's own libtorch is used, unless CMAKE_PREFIX_PATH has another.
list(APPEND CMAKE_PREFIX_PATH ${engine_prefix}/lib/engine/runtime ${engine_prefix})

if(NOT TARGET engine::sdk)
  add_library(engine::sdk INTERFACE IMPORTED GLOBAL)
  target_include_directories(engine::sdk INTERFACE ${engine_prefix}/share/engine/sdk/include)
endif()
include(${engine_prefix}/share/engine/sdk/cmake/EnginePlugin.cmake)
