# The `command` model puts lib/engine/python on its program's PYTHONPATH.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} sitecustomize.py engine_startup/*.py engine_sdk/*.py
  engine_attach/*.py engine_warm/*.py engine_sdk/py.typed)
foreach(source IN LISTS sources)
  set(copy ${PROJECT_BINARY_DIR}/lib/engine/python/${source})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy})
  list(APPEND copies ${copy})
endforeach()
add_custom_target(python_client DEPENDS ${copies})
