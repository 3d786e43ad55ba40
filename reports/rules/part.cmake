file(GLOB explanations CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.md")
memtoll_embed(memtoll_reports explanations ${explanations})

set(advice "${PROJECT_SOURCE_DIR}/examples/advice")
file(GLOB examples CONFIGURE_DEPENDS "${advice}/*/[a-z]*.py" "${advice}/*/*.cu" "${advice}/*/*.cc"
     "${advice}/*/*.jl")
memtoll_embed(memtoll_reports advice_examples RELATIVE_TO "${advice}" ${examples})
