cmake_minimum_required(VERSION 3.22)
project(classify LANGUAGES CXX)

find_package(weft REQUIRED)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE weft::weft)
