add_library(engine_sdk INTERFACE)
add_library(engine::sdk ALIAS engine_sdk)
target_include_directories(engine_sdk INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)

include(cmake/EnginePlugin.cmake)
add_subdirectory(python)

if(ENGINE_BUILD_TORCH)
  add_subdirectory(torch)
endif()
