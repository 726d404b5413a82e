# engine_add_plugin(NAME [TORCH] SOURCES...): builds NAME.so, in ENGINE_PLUGIN_DIRECTORY if that is set.
# TORCH links the libtorch layer into it.
function(engine_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "TORCH" "" "")
  # The layer is built with the plugin, so it suits whichever libtorch and compiler the plugin uses.
  if(plugin_TORCH AND NOT TARGET engine::torch)
    add_subdirectory(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../torch ${CMAKE_BINARY_DIR}/engine-torch)
  endif()
  add_library(${name} MODULE ${plugin_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_STANDARD 20 C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(ENGINE_PLUGIN_DIRECTORY)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${ENGINE_PLUGIN_DIRECTORY})
  endif()
  target_link_libraries(${name} PRIVATE engine::sdk $<$<BOOL:${plugin_TORCH}>:engine::torch>)
  # A missing symbol should be found now, not when a run loads the plugin.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
  endif()
endfunction()
