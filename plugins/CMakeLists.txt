file(GLOB callbacks CONFIGURE_DEPENDS callbacks/*.cpp)
foreach(source IN LISTS callbacks)
  cmake_path(GET source STEM name)
  engine_add_plugin(${name} ${source})
  add_dependencies(product ${name})
endforeach()

engine_add_plugin(replay models/replay/replay.c)
add_dependencies(product replay)

file(GLOB command_sources CONFIGURE_DEPENDS models/command/*.cpp)
engine_add_plugin(command ${command_sources})
add_dependencies(command python_client)
add_dependencies(product command)

if(ENGINE_BUILD_TORCH)
  engine_add_plugin(sequential TORCH models/sequential/sequential.cpp models/sequential/blueprint.cpp)
  add_dependencies(product sequential)
endif()
