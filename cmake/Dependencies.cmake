find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# protozero is header-only, and ships no CMake package.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
include_directories(SYSTEM ${PROTOZERO_INCLUDE_DIR})
