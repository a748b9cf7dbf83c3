// JSON Lines: one object per line, with a sentence and perhaps a label.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Whether the first line is a JSON object with at least one key.
bool looks_like_json_lines(Lines& lines);

Dataset read_json_lines(Lines& lines, const ReadOptions& options);

}  // namespace lvzoo
