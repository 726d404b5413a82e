# cmake -P CheckHooks.cmake SOURCES...: fails if a plugin defines a member that looks like a hook, is none, and is never
# called. C++ cannot list a class's members, so the compiler cannot find those.
cmake_minimum_required(VERSION 3.20)

set(hooks on_train_begin on_train_end on_epoch_begin on_epoch_end on_batch_begin on_batch_end on_validation_begin
  on_validation_end on_command on_stop_requested on_before_save on_log on_weights_saved options check directions save load
  keys fit_keys optimizers outputs step summarize predict parameters_for after_update set_hyperparameter rehearse)
set(lookalike "^(on[_A-Z].*|after_?[A-Za-z_]*|summar[a-z]+|optimi[sz]ers?|directions?|outputs?|options?|fit_?[kK]eys?|params?_?[fF]or|parameters?_?[fF]or|set_?[hH]yper_?[a-zA-Z]+|rehears[a-z]*)$")

set(all "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 3 ${last})
  file(READ ${CMAKE_ARGV${index}} text)
  string(REGEX REPLACE "//[^\n]*" "" text_${index} "${text}")
  string(APPEND all "${text_${index}}")
endforeach()

foreach(index RANGE 3 ${last})
  if(NOT text_${index} MATCHES "ENGINE_(CALLBACK|MODEL|TORCH_MODEL)\\(")
    continue()
  endif()
  string(REGEX MATCHALL "(void|bool|Params|Directions|Texts|>) +[A-Za-z_0-9]+\\([^;{]*{" definitions "${text_${index}}")
  foreach(definition IN LISTS definitions)
    string(REGEX REPLACE "^[^ ]+ +([A-Za-z_0-9]+).*" "\\1" name "${definition}")
    string(REGEX MATCHALL "[^A-Za-z_0-9;]${name}[(),]" mentions "${all}")
    list(LENGTH mentions times)
    if(name MATCHES "${lookalike}" AND NOT name IN_LIST hooks AND times EQUAL 1 AND NOT definition MATCHES "override|final")
      list(JOIN hooks ", " known)
      message(FATAL_ERROR "${CMAKE_ARGV${index}}: '${name}' is no hook and is never called, so it would never run. The hooks are: ${known}.")
    endif()
  endforeach()
endforeach()
