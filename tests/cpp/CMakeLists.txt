# The programs of the Python tests beside this file, built as a user would: against an installed Weft.
cmake_minimum_required(VERSION 3.22)
project(weft_cpp_tests LANGUAGES CXX)

find_package(weft REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(../../examples/cpp examples)

add_executable(cases cases.cpp)
add_executable(snippets ${PROJECT_BINARY_DIR}/snippets.cpp)
foreach(program cases snippets)
  target_link_libraries(${program} PRIVATE weft::weft)
endforeach()
