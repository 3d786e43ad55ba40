# memtoll_compile_as_one_unit(TARGET) compiles all sources of TARGET as one translation unit. Most of a small file's
# compile time goes into the standard library's templates, and this pays for them once. In return, the private names of
# those files must differ. With MEMTOLL_UNITY off, as in the preset `dev`, each file stands alone.
function(memtoll_compile_as_one_unit target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD "${MEMTOLL_UNITY}" UNITY_BUILD_BATCH_SIZE 0
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()
