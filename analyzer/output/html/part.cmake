# Joins the page's files with uPlot's into one style and one script, and embeds them with their hashes. The page's
# security policy allows nothing else.
include("${CMAKE_CURRENT_LIST_DIR}/uplot.cmake")

function(memtoll_embed_page folder)
  memtoll_find_uplot(uplot)
  set(style "")
  set(script "")  # Left empty, it makes the program say that it was built without the library.
  if(uplot)
    file(READ "${uplot}/LICENSE" licence)
    file(READ "${uplot}/dist/uPlot.iife.min.js" library)
    file(READ "${uplot}/dist/uPlot.min.css" style)
    file(READ "${folder}/page.css" own_style)
    string(APPEND style "\n${own_style}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/page.css")

    # The modules come in the order of their imports, and then share one scope.
    set(modules "")
    foreach(module format dom data idle lanes events timeline steps bandwidth heat main)
      file(READ "${folder}/${module}.js" text)
      string(REGEX REPLACE "\nimport [^;]*;" "" text "\n${text}")
      string(REPLACE "\nexport " "\n" text "${text}")
      string(APPEND modules "${text}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${module}.js")
    endforeach()
    set(script "/*! uPlot\n${licence}\n*/\n${library}\n(() => {\n\"use strict\";${modules}})();\n")
  endif()

  set(joined "${PROJECT_BINARY_DIR}/generated/page")
  foreach(part style script)
    string(REPLACE "\r" "" ${part} "${${part}}")  # A browser hashes the text without them.
    string(SHA256 ${part}_hash "${${part}}")
  endforeach()
  set(files "${folder}/frame.html" "${folder}/charts.html")
  foreach(part style script style_hash script_hash)
    file(WRITE "${joined}/${part}.new" "${${part}}")
    file(COPY_FILE "${joined}/${part}.new" "${joined}/${part}" ONLY_IF_DIFFERENT)
    list(APPEND files "${joined}/${part}")
  endforeach()
  memtoll_embed(memtoll_output page ${files})
endfunction()

memtoll_embed_page("${CMAKE_CURRENT_LIST_DIR}/page")
