# Writes OUTPUT, a source file with a digest of FILES, for lvzoo::source_digest.
set(digests "")
foreach(file IN LISTS FILES)
  file(SHA256 "${file}" digest)
  string(APPEND digests "${digest}")
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING "${digest}" 0 8 digest)
file(WRITE "${OUTPUT}" "#include <lvzoo/train/store/code_identity.h>
std::string lvzoo::source_digest() { return \"${digest}\"; }
")
