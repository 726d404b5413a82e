find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ftxui 6 REQUIRED)
find_package(utf8proc REQUIRED)
find_package(libzip REQUIRED)
# FindIconv would settle for the C library's, though a conda environment's <iconv.h> is libiconv's.
find_library(ICONV_LIBRARY iconv DOC "Not needed where <iconv.h> is the C library's")
# Header-only, all of them. Boost's own CMake files come only with its compiled libraries.
find_path(BOOST_INCLUDE_DIR boost/hash2/sha2.hpp DOC "Boost 1.88 or later" REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(EIGEN_INCLUDE_DIR Eigen/Cholesky PATH_SUFFIXES eigen3 REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include REQUIRED)

add_library(engine_settings INTERFACE)
target_include_directories(engine_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(engine_settings SYSTEM INTERFACE
  ${BOOST_INCLUDE_DIR} ${TOMLPLUSPLUS_INCLUDE_DIR} ${CLI11_INCLUDE_DIR} ${NVML_INCLUDE_DIR}
  ${ZLIB_INCLUDE_DIRS} ${CURL_INCLUDE_DIRS} ${SQLite3_INCLUDE_DIRS})
target_compile_definitions(engine_settings INTERFACE
  BOOST_ALL_NO_LIB BOOST_DLL_USE_STD_FS BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED
  ENGINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(engine_settings INTERFACE Threads::Threads)
# GCC's false alarms: at Asio's coroutine frames, and at any lookup by a temporary key.
target_compile_options(engine_settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete -Wno-dangling-reference>)

include(check_includes.cmake)

# module(NAME USES...): the folder NAME as a library. It may include the headers of the modules that it uses, and of
# those that they use. They must be above it here, so there can be no cycle.
function(module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC engine_settings ${ARGN})
  check_includes(${name} ${ARGN})
  if(name MATCHES "^(launch|runs|local|slurm|sweeps|submission|operations|api|supervisor|ui)$")
    target_precompile_headers(${name} REUSE_FROM loop)
  elseif(NOT name MATCHES "^(text|loop)$")
    target_precompile_headers(${name} REUSE_FROM text)
  endif()
endfunction()

module(text utf8proc::utf8proc)
target_link_libraries(text PRIVATE engine::sdk)
module(run text engine::sdk)
module(os text)
set_source_files_properties(os/process.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_PROCESS_USE_STD_FS SKIP_PRECOMPILE_HEADERS ON)
module(experiment run)
module(scheduler run)
module(search run)
target_include_directories(search SYSTEM PRIVATE ${EIGEN_INCLUDE_DIR})
module(study experiment search engine::sdk)
module(protocol run os)
module(checkpoint os engine::sdk ZLIB::ZLIB)
module(data run os engine::sdk ZLIB::ZLIB ${CMAKE_DL_LIBS} PNG::PNG JPEG::JPEG libzip::zip
  $<$<BOOL:${ICONV_LIBRARY}>:${ICONV_LIBRARY}>)
module(project run os libzip::zip)
module(plugin protocol os engine::sdk ${CMAKE_DL_LIBS})
module(worker plugin data checkpoint project protocol)
module(home experiment os)
module(devices home ${CMAKE_DL_LIBS})
module(node devices protocol)
module(store run os ${SQLite3_LIBRARIES})
module(loop run os)
module(launch loop protocol)
module(runs home launch project scheduler store)
module(sharing experiment os)
module(local runs devices sharing)
module(slurm runs)
module(sweeps runs study)
module(submission sweeps rt)
module(operations submission local)
module(api operations)
module(supervisor api slurm)
module(client home project protocol)
module(top client)
target_link_libraries(top PRIVATE ftxui::component)
module(ui client loop)
include(ui/page.cmake)
module(cli top ui supervisor)

set(common_headers <algorithm> <chrono> <deque> <filesystem> <format> <functional> <map> <memory> <optional> <set> <string>
  <variant> <vector> <boost/describe.hpp> <boost/json/value.hpp>)
target_precompile_headers(text PRIVATE ${common_headers})
target_precompile_headers(loop PRIVATE ${common_headers} <boost/asio/awaitable.hpp> <boost/asio/io_context.hpp>
  <boost/asio/posix/stream_descriptor.hpp> <boost/asio/steady_timer.hpp>)
set_source_files_properties(loop/asio.cpp text/boost_json.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

add_executable(engine-worker worker/main.cpp)
target_link_libraries(engine-worker PRIVATE worker node)
target_precompile_headers(engine-worker REUSE_FROM text)

add_executable(engine cli/main.cpp)
target_link_libraries(engine PRIVATE cli)
target_precompile_headers(engine REUSE_FROM text)

add_dependencies(core engine engine-worker)
install(TARGETS engine engine-worker)
