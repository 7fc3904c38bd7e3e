add_executable(time_tilings EXCLUDE_FROM_ALL time_tilings.cpp)
target_include_directories(time_tilings PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(time_tilings PRIVATE weft::weft fmt::fmt nlohmann_json::nlohmann_json)
