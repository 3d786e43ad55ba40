# memtoll_compile_by_folder(TARGET) compiles the sources of each folder as one translation unit. Most of a small file's
# compile time goes into the standard library's templates, and this pays for them once. In return, the private names
# of one folder's files must differ. With MEMTOLL_UNITY off, as for clang-tidy and editors, each file stands alone.
function(memtoll_compile_by_folder target)
  if(NOT MEMTOLL_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(path "${source}" ABSOLUTE)
    file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${path}")
    get_filename_component(folder "${path}" DIRECTORY)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    # Each rule is compiled alone, so that an edit to one is quick to test.
    if(NOT folder STREQUAL "reports/rules")
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
    endif()
  endforeach()
endfunction()
