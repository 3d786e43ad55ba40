# CUDA programs for the GPU tests. Each is built only where what it needs is installed.
if(NOT TARGET memtoll_cuda_headers)
  return()
endif()
set(hints "${CUDA_INCLUDE_DIR}/../lib64" "${CUDA_INCLUDE_DIR}/../lib")
find_library(CUDART_SHARED cudart HINTS ${hints})
find_library(CUDART_STATIC cudart_static HINTS ${hints})
find_library(CUDA_DRIVER_STUB cuda HINTS ${hints} PATH_SUFFIXES stubs)

function(memtoll_gpu_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE memtoll_cuda_headers ${ARGN} Threads::Threads ${CMAKE_DL_LIBS} rt)
  # The stub's folder must not reach the run path, or it would stand in for the driver.
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

if(CUDA_DRIVER_STUB)
  memtoll_gpu_program(known_copies_driver known_copies_driver.cpp "${CUDA_DRIVER_STUB}")
endif()
if(CUDART_STATIC)
  memtoll_gpu_program(known_copies_static known_copies.cpp "${CUDART_STATIC}")
endif()
if(CUDART_SHARED)
  memtoll_gpu_program(known_copies known_copies.cpp "${CUDART_SHARED}")
  get_filename_component(folder "${CUDART_SHARED}" DIRECTORY)
  target_link_options(known_copies PRIVATE "LINKER:-rpath,${folder}:/usr/local/cuda/lib64")
endif()

# A kernel launched with <<<...>>> takes a path of its own through the runtime, and only nvcc can build it.
find_program(NVCC_PROGRAM nvcc HINTS "${CUDA_INCLUDE_DIR}/../bin")
if(NVCC_PROGRAM AND CUDART_STATIC AND NOT MEMTOLL_SANITIZE)
  get_filename_component(folder "${CUDART_STATIC}" DIRECTORY)
  foreach(name launches managed switching safety)
    set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
    add_custom_command(OUTPUT "${program}" DEPENDS ${name}.cu known.hpp "${PROJECT_SOURCE_DIR}/include/memtoll/control.h"
                       COMMAND "${NVCC_PROGRAM}" -std=c++17 -I "${PROJECT_SOURCE_DIR}/include" -L "${folder}" -o "${program}"
                               "${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu")
    add_custom_target(gpu_${name} ALL DEPENDS "${program}")
  endforeach()

  # The examples of advice, which test_advice.py and bench/advice load. Some use signatures that came with CUDA 13.
  file(STRINGS "${CUDA_INCLUDE_DIR}/cuda.h" version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
  if(CUDA_DRIVER_STUB AND version GREATER_EQUAL 13000)
    set(advice "${PROJECT_SOURCE_DIR}/examples/advice")
    set(library "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libadvice.so")
    file(GLOB examples CONFIGURE_DEPENDS "${advice}/*/*.cu")
    get_filename_component(stubs "${CUDA_DRIVER_STUB}" DIRECTORY)
    # Only work.cu has kernels. The host's compiler builds the others several times sooner than nvcc.
    add_library(advice_examples OBJECT ${examples})
    set_source_files_properties(${examples} PROPERTIES LANGUAGE CXX)
    set_target_properties(advice_examples PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(advice_examples PRIVATE memtoll_cuda_headers)
    add_custom_command(OUTPUT "${library}" COMMAND_EXPAND_LISTS
                       DEPENDS "${advice}/work.cu" "${advice}/work.cuh" advice_examples $<TARGET_OBJECTS:advice_examples>
                       COMMAND "${NVCC_PROGRAM}" -std=c++17 -O1 -shared -Xcompiler -fPIC -L "${folder}" -L "${stubs}" -lcuda
                               -o "${library}" "${advice}/work.cu" $<TARGET_OBJECTS:advice_examples>)
    add_custom_target(gpu_advice ALL DEPENDS "${library}")
  endif()
endif()
