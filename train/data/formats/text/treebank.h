// Bracketed trees as the Penn Treebank writes them (Marcus, Santorini and Marcinkiewicz 1993).
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Whether the first lines open two brackets and hold a word with its tag.
bool looks_like_treebank(Lines& lines);
Dataset read_treebank(Lines& lines, const ReadOptions& options);

}  // namespace lvzoo
