#include <lvzoo/train/data/column.h>

#include <fmt/format.h>

namespace lvzoo {

std::string DataColumn::text(int64_t row) const {
  if (is_missing(row)) return "";
  return kind == ValueKind::Class ? levels[static_cast<size_t>(cells[row])] : fmt::to_string(cells[row]);
}

}  // namespace lvzoo
