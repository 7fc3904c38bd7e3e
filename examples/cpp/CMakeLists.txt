cmake_minimum_required(VERSION 3.22)
project(weft_examples LANGUAGES CXX)

find_package(weft REQUIRED)

foreach(example classify custom_kernel mamba train_digits)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE weft::weft)
endforeach()
