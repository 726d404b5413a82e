file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(engine-simulation ${sources})
target_include_directories(engine-simulation PRIVATE ..)
target_link_libraries(engine-simulation PRIVATE supervisor)
# The one test that computes much.
target_compile_options(engine-simulation PRIVATE -O1)
add_test(NAME "in simulated schedules, no run is lost, doubled, overcommitted or left waiting" COMMAND engine-simulation 0 2000)
