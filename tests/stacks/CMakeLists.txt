add_executable(print_sites print_sites.cpp)
target_link_libraries(print_sites PRIVATE memtoll_pipeline)

if(NOT TARGET memtoll_cuda_headers)
  return()
endif()

# The agent's stack and NVTX code without CUPTI. Its name starts like the agent's, so that sites leave its frames out.
set(agent "${PROJECT_SOURCE_DIR}/agent")
file(GLOB parts CONFIGURE_DEPENDS "${agent}/stacks/*.cpp" "${agent}/nvtx/*.cpp")
add_library(memtoll_probe SHARED probe.cpp ${parts} "${agent}/process/clock.cpp" "${agent}/process/thread.cpp"
            "${agent}/process/dl_iterate_wrapper.cpp" "${agent}/process/message.cpp"
            "${agent}/process/background_thread.cpp" "${agent}/store/strings.cpp")
set_target_properties(memtoll_probe PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(memtoll_probe PRIVATE "${agent}")
# The probe stands for the driver, so its frame must stay on the stack.
set_source_files_properties(probe.cpp PROPERTIES COMPILE_OPTIONS -fno-optimize-sibling-calls)
target_link_libraries(memtoll_probe PRIVATE memtoll_common memtoll_cuda_headers)
target_link_options(memtoll_probe PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL LINKER:--wrap=dl_iterate_phdr)
if(NOT MEMTOLL_SANITIZE)
  target_link_options(memtoll_probe PRIVATE -static-libstdc++ -static-libgcc)
endif()

foreach(host native_host nvtx_host)
  add_executable(${host} ${host}.cpp)
  target_link_libraries(${host} PRIVATE memtoll_probe memtoll_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${host} PRIVATE -O2 -g -fno-optimize-sibling-calls)
endforeach()
if(NOT MEMTOLL_SANITIZE)  # A sanitizer stands in for the same function.
  target_sources(native_host PRIVATE ../fake/loader_watch.cpp)
endif()

add_executable(stacks_bench "${PROJECT_SOURCE_DIR}/bench/stacks/native.cpp")
target_include_directories(stacks_bench PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(stacks_bench PRIVATE memtoll_probe memtoll_cuda_headers ${CMAKE_DL_LIBS})
