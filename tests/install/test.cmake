# Installs Weft, moves the installation, and then builds and runs a copy of examples/cpp against it.
# Takes SOURCE_DIR, BUILD_DIR, GENERATOR, COMPILER and FLAGS.
set(scratch ${BUILD_DIR}/install-test)
set(prefix "${scratch}/moved prefix")
set(digits ${SOURCE_DIR}/examples/digits)

function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failed)
    message(FATAL_ERROR "${ARGN} failed:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect_output pattern)
  if(NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "Expected '${pattern}' in:\n${output}")
  endif()
endfunction()

file(REMOVE_RECURSE ${scratch})
run(${CMAKE_COMMAND} --install ${BUILD_DIR} --prefix ${scratch}/prefix)
file(RENAME ${scratch}/prefix ${prefix})
file(GLOB_RECURSE output ${prefix}/*)
expect_output(wgpu_native)

run(${prefix}/bin/weft run ${digits}/digits.onnx --device webgpu
    --input ${digits}/three.png --labels ${digits}/labels.txt)
expect_output("\\]\n +[0-9.]+% +three")

file(COPY ${SOURCE_DIR}/examples/cpp/ DESTINATION ${scratch}/source)
run(${CMAKE_COMMAND} -S ${scratch}/source -B ${scratch}/build -G ${GENERATOR}
    -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${FLAGS})
run(${CMAKE_COMMAND} --build ${scratch}/build --target classify)
run(${scratch}/build/classify ${digits}/digits.onnx ${digits}/three.png)
expect_output("digit 3,")
file(REMOVE_RECURSE ${scratch})
