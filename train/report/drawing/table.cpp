#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/report/drawing/table.h>

#include <utf8proc.h>

#include <algorithm>

namespace lvzoo::report {
namespace {

struct Character {
  std::string_view bytes;
  int width;
};

std::vector<Character> characters(std::string_view text) {
  std::vector<Character> result;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    if (size <= 0) {
      result.push_back({"\uFFFD", 1});
    } else if (utf8proc_category(code) == UTF8PROC_CATEGORY_CC) {
      result.push_back({" ", 1});
    } else {
      result.push_back({text.substr(0, size), utf8proc_charwidth(code)});
    }
    text.remove_prefix(size <= 0 ? 1 : size);
  }
  return result;
}

std::string escape_markdown(std::string_view text) {
  std::string result;
  for (const char byte : printable(text)) {
    if (std::string_view("\\`*_{}[]<>|&~$#").find(byte) != std::string_view::npos) result += '\\';
    result += byte;
  }
  return result;
}

// A minus before a word or a number and in an exponent, and otherwise a hyphen that joins no other into a dash.
const char* latex_hyphen(std::string_view before, std::string_view after, std::string_view before_that) {
  if (after == "-") return "-{}";
  const bool in_exponent = before == "e" && std::isdigit(static_cast<unsigned char>(before_that.front())) != 0;
  return in_exponent || ((before == " " || before == "(") && after != " ") ? "$-$" : "-";
}

std::string escape_latex(std::string_view text) {
  // Brackets and stars are braced because a row's closing \\ would take them as its arguments.
  static constexpr std::pair<std::string_view, std::string_view> replacements[] = {{"\\", "\\textbackslash{}"},
                                                                                   {"{", "\\{"},
                                                                                   {"}", "\\}"},
                                                                                   {"$", "\\$"},
                                                                                   {"&", "\\&"},
                                                                                   {"#", "\\#"},
                                                                                   {"%", "\\%"},
                                                                                   {"_", "\\_"},
                                                                                   {"^", "\\textasciicircum{}"},
                                                                                   {"~", "\\textasciitilde{}"},
                                                                                   {"<", "\\textless{}"},
                                                                                   {">", "\\textgreater{}"},
                                                                                   {"|", "\\textbar{}"},
                                                                                   {"\"", "\\texttt{\\char34}"},
                                                                                   {"[", "{[}"},
                                                                                   {"]", "{]}"},
                                                                                   {"*", "{*}"},
                                                                                   {"±", "$\\pm$"},
                                                                                   {"×", "$\\times$"}};
  std::string result;
  const std::vector<Character> all = characters(text);
  for (size_t i = 0; i < all.size(); ++i) {
    const Character& character = all[i];
    if (character.bytes == "-") {
      result += latex_hyphen(i > 0 ? all[i - 1].bytes : " ", i + 1 < all.size() ? all[i + 1].bytes : " ",
                             i > 1 ? all[i - 2].bytes : " ");
      continue;
    }
    const auto* found = std::find_if(std::begin(replacements), std::end(replacements),
                                     [&](const auto& pair) { return pair.first == character.bytes; });
    result += found == std::end(replacements) ? character.bytes : found->second;
  }
  return result;
}

using CellLine = std::vector<std::string>;

// The header and then each row, escaped and padded so that columns line up.
std::vector<CellLine> aligned_lines(const Table& table, std::string (*escape)(std::string_view)) {
  std::vector<CellLine> lines(table.rows() + 1);
  for (const auto& column : table.columns) {
    int width = 3;
    for (size_t row = 0; row < lines.size(); ++row) {
      lines[row].push_back(escape(row == 0 ? column.title : column.cells[row - 1]));
      width = std::max(width, display_width(lines[row].back()));
    }
    for (auto& line : lines) {
      auto& cell = line.back();
      cell.insert(column.numeric ? 0 : cell.size(), width - display_width(cell), ' ');
    }
  }
  return lines;
}

std::string joined(const CellLine& cells, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < cells.size(); ++i) result.append(i == 0 ? "" : separator).append(cells[i]);
  return result;
}

CellLine rule_under(CellLine header) {
  for (auto& cell : header) cell.assign(display_width(cell), '-');
  return header;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (const auto& character : characters(text)) result += character.bytes;
  return result;
}

int display_width(std::string_view text) {
  int width = 0;
  for (const auto& character : characters(text)) width += character.width;
  return width;
}

std::string shortened(std::string_view text, int width) {
  if (display_width(text) <= width) return std::string(text);
  std::string result;
  for (const auto& character : characters(text)) {
    width -= character.width;
    if (width < 1) break;
    result += character.bytes;
  }
  return result + "…";
}

std::string terminal_text(const Table& table) {
  auto lines = aligned_lines(table, printable);
  lines.insert(lines.begin() + 1, rule_under(lines.front()));
  std::string result = table.title.empty() ? "" : printable(table.title) + "\n\n";
  for (const auto& line : lines) {
    const std::string row = joined(line, "  ");
    result += row.substr(0, row.find_last_not_of(' ') + 1) + '\n';
  }
  if (!table.notes.empty()) result += '\n';
  for (const auto& note : table.notes) result += printable(note) + '\n';
  return result;
}

std::string markdown_text(const Table& table) {
  auto lines = aligned_lines(table, escape_markdown);
  CellLine rule = rule_under(lines.front());
  for (size_t i = 0; i < rule.size(); ++i) (table.columns[i].numeric ? rule[i].back() : rule[i].front()) = ':';
  lines.insert(lines.begin() + 1, rule);
  std::string result = table.title.empty() ? "" : "### " + escape_markdown(table.title) + "\n\n";
  for (const auto& line : lines) result += "| " + joined(line, " | ") + " |\n";
  if (!table.notes.empty()) result += '\n';
  for (const auto& note : table.notes) result += "- " + escape_markdown(note) + '\n';
  return result;
}

std::string latex_text(const Table& table) {
  auto lines = aligned_lines(table, escape_latex);
  std::string alignment;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    alignment += column.numeric ? 'r' : 'l';
    if (column.best)
      lines[*column.best + 1][i] = "{\\bfseries\\boldmath " + escape_latex(column.cells[*column.best]) + "}";
  }
  std::string result =
      "% Needs \\usepackage{booktabs}. With graphicx, a wide table shrinks to "
      "fit.\n\\begin{table}\n\\centering\\small\n"
      "\\setlength{\\tabcolsep}{4pt}\n\\sbox0{\\begin{tabular}{" +
      alignment + "}\n\\toprule\n";
  for (size_t row = 0; row < lines.size(); ++row) {
    result += joined(lines[row], " & ") + (row == 0 ? " \\\\\n\\midrule\n" : " \\\\\n");
  }
  result +=
      "\\bottomrule\n\\end{tabular}}\n"
      "\\ifdefined\\resizebox\\ifdim\\wd0>\\linewidth\\sbox0{\\resizebox{\\linewidth}{!}{\\usebox0}}"
      "\\fi\\fi\n\\makebox[\\linewidth]{\\usebox0}\n";
  CellLine caption = table.notes;
  if (!table.title.empty()) caption.insert(caption.begin(), table.title + ".");
  if (!caption.empty()) result += "\\caption{" + escape_latex(joined(caption, " ")) + "}\n";
  return result + "\\end{table}\n";
}

std::string csv_text(const Table& table) {
  std::string result;
  for (size_t row = 0; row <= table.rows(); ++row) {
    CellLine line;
    for (const auto& column : table.columns) {
      line.push_back(csv_cell(row == 0 ? column.title : column.cells[row - 1], column.numeric));
    }
    result += joined(line, ",") + '\n';
  }
  return result;
}

}  // namespace lvzoo::report
