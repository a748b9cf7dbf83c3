# What docs/extending.md and the examples need, with all that those headers include.
set(headers_for_users
    inference/guides/guide.h
    inference/strategy.h
    models/chains/chain_model.h
    models/distributions/*.h
    models/gaussian/gaussian_model.h
    models/grammars/grammar_model.h
    models/mixtures/mixture_model.h
    models/networks/*.h
    models/structures/*.h
    core/error.h
    core/log_space.h
    core/version.h
    train/cli/main.h
    train/commands/commands.h
    train/data/in_memory.h)

file(GLOB waiting RELATIVE "${PROJECT_SOURCE_DIR}" ${headers_for_users})
set(public_headers)
while(waiting)
  list(POP_FRONT waiting header)
  if(NOT header IN_LIST public_headers)
    list(APPEND public_headers "${header}")
    file(STRINGS "${header}" included REGEX "^#include <lvzoo/")
    list(TRANSFORM included REPLACE "^#include <lvzoo/(.*)>" "\\1")
    list(APPEND waiting ${included})
  endif()
endwhile()
