# The do-nothing client. It finds and loads CUPTI with the agent's own code, so both get the same copy.
if(NOT TARGET memtoll_cuda_headers)
  return()
endif()
set(agent "${PROJECT_SOURCE_DIR}/agent")
add_library(null_client SHARED null_client.cpp "${agent}/cupti/library.cpp" "${agent}/cupti/search.cpp"
                               "${agent}/cupti/graph_watch.cpp")
set_target_properties(null_client PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(null_client PRIVATE "${agent}")
target_link_libraries(null_client PRIVATE memtoll_common memtoll_cuda_headers)
target_link_options(null_client PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
if(NOT MEMTOLL_SANITIZE)
  target_link_options(null_client PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
endif()
