set(usage "${CMAKE_CURRENT_LIST_DIR}")
memtoll_embed(memtoll_cli completion_scripts
              "${usage}/scripts/bash.bash" "${usage}/scripts/zsh.zsh" "${usage}/scripts/fish.fish")
memtoll_embed(memtoll_cli manual_frame "${usage}/manual.in")

# Nothing here runs the built program, which may be for another processor. So memtoll.1 is a committed file.
include(GNUInstallDirs)
install(FILES "${usage}/memtoll.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${usage}/scripts/bash.bash" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
        RENAME memtoll)
install(FILES "${usage}/scripts/fish.fish" DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d"
        RENAME memtoll.fish)
install(FILES "${usage}/scripts/zsh.zsh" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" RENAME _memtoll)
# Under /usr, the zsh of Debian and Ubuntu looks only here.
install(FILES "${usage}/scripts/zsh.zsh" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions" RENAME _memtoll)
