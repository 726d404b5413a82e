add_library(engine_sdk INTERFACE)
add_library(engine::sdk ALIAS engine_sdk)
target_include_directories(engine_sdk INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)

include(cmake/EnginePlugin.cmake)
add_subdirectory(python)

if(ENGINE_BUILD_TORCH)
  add_subdirectory(torch)
endif()

# The build tree is laid out as an installation is, so that `engine new` works from either.
if(ENGINE_BUILD_PROGRAMS)
  set(tree ${PROJECT_BINARY_DIR})
  configure_file(cmake/engineConfig.cmake ${tree}/lib/cmake/engine/engineConfig.cmake COPYONLY)
  file(MAKE_DIRECTORY ${tree}/share/engine ${tree}/lib/engine)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${tree}/share/engine/sdk SYMBOLIC)
  if(ENGINE_BUILD_TORCH)
    file(CREATE_LINK ${Libtorch_INCLUDE_DIR}/.. ${tree}/lib/engine/runtime SYMBOLIC)
  endif()
  install(DIRECTORY cmake include templates torch DESTINATION share/engine/sdk)
  install(DIRECTORY ${tree}/lib/engine/plugins ${tree}/lib/engine/python DESTINATION lib/engine PATTERN __pycache__ EXCLUDE)
  install(FILES cmake/engineConfig.cmake DESTINATION lib/cmake/engine)
endif()
