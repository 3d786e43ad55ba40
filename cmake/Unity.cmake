# memtoll_compile_by_folder(TARGET ROOT) compiles the sources under each subfolder of ROOT as one translation unit, and
# those in ROOT itself as another. Most of a small file's compile time goes into the standard library's templates, and
# this pays for them once. In return, the private names of the files in one unit must differ.
# With MEMTOLL_UNITY off, as editors prefer, each file stands alone.
function(memtoll_compile_by_folder target root)
  if(NOT MEMTOLL_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path "${root}" "${source}")
    set(folder top)
    if(path MATCHES "^([^/]+)/")
      set(folder "${CMAKE_MATCH_1}")
    endif()
    # Each rule is compiled alone, so that an edit to one is quick to test.
    if(NOT folder STREQUAL "rules")
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${folder}")
    endif()
  endforeach()
endfunction()
