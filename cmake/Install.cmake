# What `cmake --install` and every package hold. The program finds the agent from its own path, so bin and lib are fixed.
install(TARGETS memtoll RUNTIME DESTINATION bin COMPONENT programs)
if(TARGET memtoll_agent)
  install(TARGETS memtoll_agent LIBRARY DESTINATION lib COMPONENT programs)
else()
  install(CODE "message(WARNING \"This build has no agent: the installed memtoll reads captures but cannot record.\")")
endif()

# A wheel takes these in place of the programs above. `pip install --target` drops a wheel's lib folder.
if(SKBUILD_SCRIPTS_DIR AND TARGET memtoll_agent)
  install(TARGETS memtoll RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS memtoll_agent LIBRARY DESTINATION libexec/memtoll COMPONENT wheel EXCLUDE_FROM_ALL)
endif()

# pip places a wheel's Python package itself, and leaves this component out. The tarball and the .deb come from the
# wheel's build, and take it. The default folder is where Debian's Python looks below /usr.
set(MEMTOLL_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where to install the Python package")
install(DIRECTORY python/memtoll python/pytest_memtoll DESTINATION "${MEMTOLL_PYTHON_DIR}" COMPONENT python
        PATTERN __pycache__ EXCLUDE)
# pytest finds its plugins through this metadata.
set(metadata "${PROJECT_BINARY_DIR}/memtoll-${PROJECT_VERSION}.dist-info")
file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: memtoll\nVersion: ${PROJECT_VERSION}\n")
file(WRITE "${metadata}/entry_points.txt" "[pytest11]\nmemtoll = pytest_memtoll\n")
install(DIRECTORY "${metadata}" DESTINATION "${MEMTOLL_PYTHON_DIR}" COMPONENT python)

set(documents share/doc/memtoll)
install(FILES include/memtoll/control.h DESTINATION include/memtoll)
install(FILES README.md LICENSE NOTICE DESTINATION "${documents}")
install(DIRECTORY docs DESTINATION "${documents}")
# Container images tell dpkg to leave out all of share/doc but files named copyright.
install(FILES NOTICE DESTINATION "${documents}" RENAME copyright)
install(FILES examples/slow-load.sqlite examples/slow_load.cpp DESTINATION share/memtoll/examples)

# Debian keeps the full terms of each library. A release also says which builds of them it holds.
if(MEMTOLL_SELF_CONTAINED AND LIBDW_ARCHIVE)
  foreach(package libdw-dev libfmt-dev libcli11-dev nlohmann-json3-dev libsqlite3-dev zlib1g-dev libzstd-dev)
    file(REAL_PATH "${MEMTOLL_LIBRARY_ROOT}/usr/share/doc/${package}/copyright" terms)
    install(FILES "${terms}" DESTINATION "${documents}/licences" RENAME "${package}.txt" OPTIONAL)
  endforeach()
  install(FILES /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3
          DESTINATION "${documents}/licences" OPTIONAL)
endif()
if(MEMTOLL_LIBRARY_ROOT)
  install(FILES "${MEMTOLL_LIBRARY_ROOT}/versions" DESTINATION "${documents}/licences")
endif()
