# The target `python` lays the package out in <build>/python, ready for PYTHONPATH. A wheel holds
# the install component `python`.

# FindPython would pair a new interpreter with the headers that it has cached for the last one.
if(NOT "${Python_EXECUTABLE}" STREQUAL "${WEFT_LAST_PYTHON}")
  get_cmake_property(cached CACHE_VARIABLES)
  list(FILTER cached INCLUDE REGEX "^_Python_")
  foreach(name ${cached})
    unset(${name} CACHE)
  endforeach()
  set(WEFT_LAST_PYTHON "${Python_EXECUTABLE}" CACHE INTERNAL "")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})

# Copied into the checkout even where it is installed: pip's build environment has another path each
# time, which would defeat ccache.
set(nanobind_wheel nanobind==3.1.0)
set(nanobind_folder ${PROJECT_SOURCE_DIR}/.deps/${nanobind_wheel})
string(REPLACE == - nanobind_folder ${nanobind_folder})
if(NOT EXISTS ${nanobind_folder})
  weft_find_wheel(${nanobind_wheel} package "install that package")
  file(COPY ${package}/ DESTINATION ${nanobind_folder}.partial)
  file(RENAME ${nanobind_folder}.partial ${nanobind_folder})
endif()
include(${nanobind_folder}/cmake/nanobind-config.cmake)

set(package_folder ${CMAKE_CURRENT_BINARY_DIR}/weft)
file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cpp)
# STABLE_ABI takes effect where pip asks for it, which is from Python 3.12 on.
nanobind_add_module(weft_python STABLE_ABI NB_SUPPRESS_WARNINGS ${binding_sources})
weft_compile_by_folder(weft_python)
foreach(runtime nanobind-static nanobind-static-abi3)
  if(TARGET ${runtime})
    set_target_properties(${runtime} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endforeach()
target_include_directories(weft_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(weft_python PRIVATE weft_commands)
target_compile_definitions(weft_python PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_export_only(weft_python PyInit__core)
set_target_properties(weft_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package_folder} EXCLUDE_FROM_ALL ON)
add_custom_target(python DEPENDS weft_python)

# Links, so that an edit of the Python files needs no build.
file(MAKE_DIRECTORY ${package_folder})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*)
list(REMOVE_ITEM package_files __pycache__)
foreach(name ${package_files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${name} ${package_folder}/${name} SYMBOLIC)
endforeach()

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY weft DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(TARGETS weft_python LIBRARY DESTINATION weft ${in_wheel})
install(FILES ${wgpu_file} DESTINATION weft RENAME ${wgpu_name} ${in_wheel})

if(TARGET weft_provider)
  add_dependencies(python weft_provider)
  add_custom_command(TARGET python POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
    $<TARGET_FILE:weft_provider> ${package_folder}/$<TARGET_FILE_NAME:weft_provider>)
  install(TARGETS weft_provider LIBRARY DESTINATION weft ${in_wheel})
endif()
