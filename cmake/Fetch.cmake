include(FetchContent)

# Downloads sources to `<name>_SOURCE_DIR`, without running their own build.
macro(weft_fetch name repository revision)
  FetchContent_Declare(${name}
    GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${revision} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
endmacro()

# Sets `result` to the folder of the Python package `name==version`: the one that the interpreter
# has, as in pip's build environment, or else one that pip downloads.
function(weft_find_wheel requirement result other_remedy)
  string(REPLACE == ";" name_and_version ${requirement})
  list(GET name_and_version 0 name)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c [[
import importlib.metadata, sys
found = importlib.metadata.distribution(sys.argv[1])
print(found.locate_file(sys.argv[1]) if found.version == sys.argv[2] else "", end="")]]
            ${name_and_version}
    OUTPUT_VARIABLE package ERROR_QUIET)
  if(WEFT_WHEEL_PLATFORM)
    set(package "")
    set(platform --platform ${WEFT_WHEEL_PLATFORM})
  endif()
  if(NOT package)
    message(STATUS "Downloading ${requirement}")
    set(download ${PROJECT_BINARY_DIR}/${name}-wheel)
    file(REMOVE_RECURSE ${download})
    execute_process(
      COMMAND ${Python_EXECUTABLE} -m pip download --quiet --disable-pip-version-check --no-deps
              --only-binary=:all: --ignore-requires-python --dest ${download} ${platform}
              ${requirement}
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "pip could not download ${requirement}. Install pip, or ${other_remedy}.")
    endif()
    file(GLOB wheel ${download}/*.whl)
    file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${download})
    set(package ${download}/${name})
  endif()
  set(${result} ${package} PARENT_SCOPE)
endfunction()
