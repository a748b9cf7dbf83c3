# Writes OUTPUT, a source file that holds each of FILES (relative to ROOT) for lvzoo::embedded_file.
set(entries "")
foreach(name IN LISTS FILES)
  file(READ "${ROOT}/${name}" hex HEX)
  string(LENGTH "${hex}" digits)
  math(EXPR size "${digits} / 2")
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND entries "  if (path == \"${name}\") return {\"${bytes}\", ${size}};\n")
endforeach()
file(WRITE "${OUTPUT}" "#include <lvzoo/core/embedded.h>
#include <stdexcept>
#include <string>
std::string_view lvzoo::embedded_file(std::string_view path) {
${entries}  throw std::logic_error(\"no embedded file \" + std::string(path));
}
")
