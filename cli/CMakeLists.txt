file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft ${cli_sources})
weft_compile_by_folder(weft)
target_link_libraries(weft PRIVATE weft::weft fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
# Parsing flags and printing JSON take no time to run, but a long time to optimise.
set_source_files_properties(main.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)
