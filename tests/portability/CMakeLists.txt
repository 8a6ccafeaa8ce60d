# A program that has nearfield as a subproject, for builds whose GPU is not at hand.
cmake_minimum_required(VERSION 3.25)
project(nearfield_portability LANGUAGES CXX)

add_subdirectory(../.. nearfield)
add_executable(starts starts.cc)
target_link_libraries(starts PRIVATE nearfield::nearfield)
