// CoNLL-U (universaldependencies.org/format.html): FORM gives the words and UPOS their tags.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Whether the first line after the comments is a word line.
bool looks_like_conllu(Lines& lines);

Dataset read_conllu(Lines& lines, const ReadOptions& options);

}  // namespace lvzoo
