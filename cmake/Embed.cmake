# memtoll_embed(TARGET NAME FILES...) compiles text files into TARGET. The header "embedded/NAME.hpp" then offers
# memtoll::embedded::NAME, an array of {file name without its extension, contents}, in the order given.
# With RELATIVE_TO FOLDER before the files, each is named by its path in that folder instead.
function(memtoll_embed target name)
  cmake_parse_arguments(PARSE_ARGV 2 embed "" RELATIVE_TO "")
  set(entries "")
  foreach(file IN LISTS embed_UNPARSED_ARGUMENTS)
    get_filename_component(path "${file}" ABSOLUTE)
    get_filename_component(stem "${file}" NAME_WLE)
    if(embed_RELATIVE_TO)
      file(RELATIVE_PATH stem "${embed_RELATIVE_TO}" "${path}")
    endif()
    file(READ "${path}" text)
    string(APPEND entries "    {\"${stem}\", R\"memtoll_text(${text})memtoll_text\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  endforeach()
  set(root "${PROJECT_BINARY_DIR}/generated")
  file(WRITE "${root}/${name}.new"
       "#pragma once\n#include <string_view>\n#include <utility>\nnamespace memtoll::embedded {\n"
       "inline constexpr std::pair<std::string_view, std::string_view> ${name}[] = {\n${entries}};\n}\n")
  configure_file("${root}/${name}.new" "${root}/embedded/${name}.hpp" COPYONLY)
  target_include_directories(${target} SYSTEM PRIVATE "${root}")
endfunction()
