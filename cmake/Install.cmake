include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)

install(TARGETS weft)
install(TARGETS weft_library EXPORT weft INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

# wgpu-native is loaded at run time. The run path lets a program in any folder find this copy.
file(REAL_PATH ${WEFT_WGPU_LIBRARY} wgpu_file)
cmake_path(GET WEFT_WGPU_LIBRARY FILENAME wgpu_name)
install(FILES ${wgpu_file} TYPE LIB RENAME ${wgpu_name})
if(NOT WIN32)
  target_link_options(weft_library INTERFACE
    "$<INSTALL_INTERFACE:LINKER:-rpath$<COMMA>$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}>")
endif()

install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION ${package_folder})
configure_file(${CMAKE_CURRENT_LIST_DIR}/weftConfig.cmake.in weftConfig.cmake @ONLY)
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/weftConfig.cmake ${PROJECT_BINARY_DIR}/weftConfigVersion.cmake
  DESTINATION ${package_folder})
