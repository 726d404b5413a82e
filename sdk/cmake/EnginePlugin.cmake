option(ENGINE_BUILD_LAYER "Compile the libtorch layer with the plugin, as for a debugger or a sanitizer" OFF)

# The layer comes built for the engine's own libtorch. For another, it is compiled with the plugin.
function(engine_add_torch_layer)
  list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  find_package(Libtorch REQUIRED)
  find_package(Threads REQUIRED)
  cmake_path(SET own NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../../lib/engine)
  file(REAL_PATH ${Libtorch_INCLUDE_DIR} found)
  file(REAL_PATH ${own}/runtime/include expected)
  if(ENGINE_BUILD_LAYER OR NOT found STREQUAL expected OR NOT EXISTS ${own}/libengine_torch.a)
    add_subdirectory(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../torch ${CMAKE_BINARY_DIR}/engine-torch)
    return()
  endif()
  add_library(engine::torch STATIC IMPORTED GLOBAL)
  set_target_properties(engine::torch PROPERTIES IMPORTED_LOCATION ${own}/libengine_torch.a)
  target_include_directories(engine::torch INTERFACE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../torch/include)
  # That of the plugin's compiler may be older than the layer's.
  file(GLOB standard_library ${own}/runtime/lib/libstdc++.so.6)
  target_link_libraries(engine::torch INTERFACE engine::sdk Libtorch::Libtorch Threads::Threads ${CMAKE_DL_LIBS} ${standard_library})
endfunction()

# engine_add_plugin(NAME [TORCH] SOURCES...): builds NAME.so, in ENGINE_PLUGIN_DIRECTORY if that is set.
# TORCH links the libtorch layer into it.
function(engine_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "TORCH" "" "")
  if(plugin_TORCH AND NOT TARGET engine::torch)
    engine_add_torch_layer()
  endif()
  add_library(${name} MODULE ${plugin_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_STANDARD 20 C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(ENGINE_PLUGIN_DIRECTORY)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${ENGINE_PLUGIN_DIRECTORY})
  endif()
  target_link_libraries(${name} PRIVATE engine::sdk $<$<BOOL:${plugin_TORCH}>:engine::torch>)
  set(sources ${plugin_UNPARSED_ARGUMENTS})
  list(FILTER sources EXCLUDE REGEX "^\\$<")
  add_custom_command(TARGET ${name} PRE_LINK WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM
    COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckHooks.cmake ${sources})
  # Line tables, so that a fault names its line.
  if(plugin_TORCH AND NOT PROJECT_NAME STREQUAL engine AND NOT CMAKE_BUILD_TYPE MATCHES Deb)
    target_compile_options(${name} PRIVATE -g1)
  endif()
  # A missing symbol should be found now, not when a run loads the plugin.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
  endif()
endfunction()
