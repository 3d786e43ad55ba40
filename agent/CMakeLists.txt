# The agent: libmemtoll.so. A folder adds its own libraries to the target in a file named link.cmake.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(memtoll_agent SHARED ${sources})
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(memtoll_agent PROPERTIES OUTPUT_NAME memtoll LINK_DEPENDS "${exports}"
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(memtoll_agent PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(memtoll_agent PRIVATE memtoll_common memtoll_cuda_headers)

# store/sqlite_files.cpp cannot replace lseek, which older SQLite releases call unless USE_PREAD is set.
if(TARGET memtoll_sqlite_source)
  target_compile_definitions(memtoll_sqlite_source PRIVATE USE_PREAD)
endif()

# The agent's threads and callbacks outlive any dlclose, so nodelete keeps the library loaded.
target_link_options(memtoll_agent PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete LINKER:--gc-sections)
target_link_options(memtoll_agent PRIVATE LINKER:--wrap=dl_iterate_phdr)  # For process/dl_iterate_wrapper.cpp.
if(NOT MEMTOLL_SANITIZE)  # A sanitizer's runtime needs the shared C++ library.
  target_link_options(memtoll_agent PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
endif()

file(GLOB additions CONFIGURE_DEPENDS */link.cmake)
foreach(addition IN LISTS additions)
  include("${addition}")
endforeach()
