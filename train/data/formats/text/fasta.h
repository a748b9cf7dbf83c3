// FASTA (Pearson and Lipman 1988): a line that begins with > names a sequence, and the lines after it hold its letters.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

bool looks_like_fasta(Lines& lines);
// Each letter is a token, in upper case unless the options ask for lower.
Dataset read_fasta(Lines& lines, const ReadOptions& options);

}  // namespace lvzoo
