cmake_minimum_required(VERSION 3.20)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, or Debug for a debugger")
project(my_plugin CXX)

find_package(engine REQUIRED)
engine_add_plugin(my_plugin TORCH my_plugin.cpp)
