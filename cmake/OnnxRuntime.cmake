# Finds ONNX Runtime's headers, and sets WEFT_ONNXRUNTIME_INCLUDE_DIR if it does.
# In order: .deps, an installed copy, conda-forge if its client is there, and GitHub. The provider
# loads into any ONNX Runtime that is at least as new as the headers.

set(onnxruntime_version 1.24.2)
set(onnxruntime_folder ${PROJECT_SOURCE_DIR}/.deps/onnxruntime-${onnxruntime_version})
# The provider needs only the first two. The C++ example needs all.
set(onnxruntime_headers onnxruntime_c_api.h onnxruntime_ep_c_api.h
  onnxruntime_cxx_api.h onnxruntime_cxx_inline.h onnxruntime_float16.h)

function(weft_find_onnxruntime)
  find_path(folder onnxruntime_ep_c_api.h HINTS ${onnxruntime_folder}
    PATH_SUFFIXES onnxruntime onnxruntime/core/session NO_CACHE)
  if(NOT folder)
    return()
  endif()
  file(STRINGS ${folder}/onnxruntime_ep_c_api.h recent REGEX CreateHardwareDevice) # Since 1.24.
  if(recent)
    set(WEFT_ONNXRUNTIME_INCLUDE_DIR ${folder} CACHE PATH "The folder of onnxruntime_c_api.h" FORCE)
  endif()
endfunction()

function(weft_download_onnxruntime)
  message(STATUS "Downloading the headers of ONNX Runtime ${onnxruntime_version}")
  set(download ${PROJECT_BINARY_DIR}/onnxruntime-download)
  set(within include/onnxruntime/core/session)
  file(REMOVE_RECURSE ${download})
  find_program(conda micromamba NO_CACHE)
  if(conda)
    execute_process(COMMAND ${conda} create --yes --quiet --no-deps --prefix ${download}
      --channel conda-forge onnxruntime-cpp=${onnxruntime_version} OUTPUT_QUIET ERROR_QUIET)
  endif()
  foreach(name ${onnxruntime_headers})
    list(APPEND files ${download}/${within}/${name})
    if(NOT EXISTS ${download}/${within}/${name})
      file(DOWNLOAD
        https://raw.githubusercontent.com/microsoft/onnxruntime/v${onnxruntime_version}/${within}/${name}
        ${download}/${within}/${name} TLS_VERIFY ON TIMEOUT 60 STATUS status)
      if(NOT status MATCHES "^0;")
        return()
      endif()
    endif()
  endforeach()
  file(COPY ${files} DESTINATION ${onnxruntime_folder})
  file(REMOVE_RECURSE ${download})
endfunction()

if(NOT EXISTS "${WEFT_ONNXRUNTIME_INCLUDE_DIR}")
  weft_find_onnxruntime()
endif()
if(NOT EXISTS "${WEFT_ONNXRUNTIME_INCLUDE_DIR}")
  weft_download_onnxruntime()
  weft_find_onnxruntime()
endif()
