include(FetchContent)

# Downloads sources to `<name>_SOURCE_DIR`, without running their own build.
macro(weft_fetch name repository revision)
  FetchContent_Declare(${name}
    GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${revision} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
endmacro()
