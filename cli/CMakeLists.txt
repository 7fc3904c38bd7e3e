# All but `main`, as the Python module carries the command too.
file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/weft\\.cpp$")
add_library(weft_commands OBJECT ${cli_sources})
weft_compile_by_folder(weft_commands)
target_include_directories(weft_commands INTERFACE . PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(weft_commands
  PUBLIC weft::weft PRIVATE fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(weft_commands PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Parsing flags and printing JSON take no time to run, but a long time to optimise.
set_source_files_properties(command_line.cpp json.cpp PROPERTIES COMPILE_OPTIONS ${WEFT_UNOPTIMISED})

add_executable(weft weft.cpp)
target_include_directories(weft PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(weft PRIVATE weft_commands)
set_target_properties(weft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
