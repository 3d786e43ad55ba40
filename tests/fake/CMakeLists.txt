# A fake CUDA driver, a fake CUPTI, and a program that runs scripts on them. tests/support/fake.py describes scripts.
if(NOT TARGET memtoll_cuda_headers)
  return()
endif()
file(STRINGS "${CUPTI_INCLUDE_DIR}/cupti_version.h" version REGEX "define CUPTI_API_VERSION")
string(REGEX MATCH "[0-9]+" version "${version}")
if(version LESS 130000)
  message(WARNING "The fake CUPTI needs the headers of CUDA 13, so the agent's tests will skip. Run scripts/setup.")
  return()
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # GCC wrongly assumes that a look-up by a temporary name returns a reference to that name.
  add_compile_options(-Wno-dangling-reference)
endif()

# Ids, names and parameter structs all come from NVIDIA's headers, so the agent is checked against those.
function(list_from_headers output pattern replacement)
  set(text "")
  foreach(header IN LISTS ARGN)
    file(READ "${CUPTI_INCLUDE_DIR}/${header}" contents)
    string(REGEX MATCHALL "${pattern}" matches "${contents}")
    string(REGEX REPLACE "${pattern};?" "${replacement}\n" lines "${matches}")
    string(APPEND text "${lines}")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "${text}")
endfunction()
list_from_headers(callback_ids.inc "CUPTI_(RUNTIME|DRIVER)_TRACE_CBID_(_*cu[A-Za-z0-9_]+) += ([0-9]+)"
                  "{CUPTI_CB_DOMAIN_\\1_API, \\3, \"\\2\"}," cupti_runtime_cbid.h cupti_driver_cbid.h)
set(verbs "Mem[cACDFHMPRSU]|Malloc|Free|Host|Event[QRS]|Stream(Add|Batch|[QSW])|LaunchHost|Wait|(Green|Execution)?Ctx(Rec|Wait)")
list_from_headers(parameters.inc "} (cu(da)?(${verbs})[A-Za-z0-9_]*)_params" "{\"\\1\", with<\\1_params>},"
                  generated_cuda_runtime_api_meta.h generated_cudart_removed_meta.h generated_cuda_meta.h)
# generated_cudart_removed_meta.h includes a header that NVIDIA does not ship. This stub has all that it needs.
file(CONFIGURE OUTPUT cudart_removed.h CONTENT "#undef __dv\n#define __dv\nusing cudaOutputMode_t = int;\n")
list_from_headers(results.inc "\n +(CUPTI_[A-Z_0-9]+) += ([0-9]+)," "{\\2, \"\\1\"}," cupti_result.h)

# The fake libraries get their own folder, so that no real CUDA program finds them.
set(folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake")
add_library(fake_driver SHARED driver.cpp parameters.cpp script.cpp gpu_commands.cpp process_commands.cpp
            control_commands.cpp host_commands.cpp)
target_include_directories(fake_driver PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_include_directories(fake_driver PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(fake_driver PUBLIC memtoll_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda VERSION 580.65.06 SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY "${folder}/driver")

add_library(fake_cupti_objects OBJECT cupti_activity.cpp cupti_callbacks.cpp)
target_link_libraries(fake_cupti_objects PUBLIC fake_driver)
foreach(release 13 11.8)
  add_library(fake_cupti_${release} SHARED)
  target_link_libraries(fake_cupti_${release} PRIVATE fake_cupti_objects)
  set_target_properties(fake_cupti_${release} PROPERTIES OUTPUT_NAME cupti SUFFIX .so.${release}
                        LIBRARY_OUTPUT_DIRECTORY "${folder}")
endforeach()

add_library(framework SHARED framework.cpp)
set_target_properties(framework PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")

add_executable(fake_cuda main.cpp)
target_link_libraries(fake_cuda PRIVATE fake_driver)
if(NOT MEMTOLL_SANITIZE)  # A sanitizer intercepts dl_iterate_phdr itself.
  target_sources(fake_cuda PRIVATE loader_watch.cpp)
endif()
set_target_properties(fake_cuda PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(fake_cuda fake_cupti_13 fake_cupti_11.8 framework memtoll_agent)
