#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/text/fasta.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>

namespace lvzoo {
namespace {

// With the marks for a gap and for the end of a protein.
constexpr std::string_view kResidues = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-.*";

}  // namespace

bool looks_like_fasta(Lines& lines) {
  constexpr size_t kShortest = 20;
  if (!lines.peek(0)->text.starts_with('>') || lines.peek(1) == nullptr) return false;
  const std::string_view letters = trim(lines.peek(1)->text);
  return letters.size() >= kShortest && letters.find_first_not_of(kResidues) == std::string_view::npos;
}

Dataset read_fasta(Lines& lines, const ReadOptions& options) {
  ReadOptions by_letter = options;
  by_letter.characters = true;
  TextBuilder builder(lines.name(), by_letter);
  int64_t first_line = 0;
  while (const std::optional<Line> line = lines.next()) {
    std::string text(trim(line->text));
    if (text.starts_with(';')) continue;
    if (text.starts_with('>')) {
      if (first_line > 0) builder.end_sentence(first_line);
      first_line = line->number;
      const std::string_view title = trim(std::string_view(text).substr(1));
      if (options.keeps_source) builder.source().ids.emplace_back(title.substr(0, title.find_first_of(" \t")));
      continue;
    }
    if (first_line == 0) refuse(lines.name(), line->number, "a FASTA file begins with a line such as >name");
    std::erase_if(text, [](char c) { return c == ' ' || c == '\t'; });
    if (const size_t stray = text.find_first_not_of(kResidues); stray != std::string::npos)
      refuse(lines.name(), line->number,
             "a sequence holds only letters, and " + excerpt(text.substr(stray)) + " begins with none");
    for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    builder.add_words(text, line->number);
  }
  if (first_line > 0) builder.end_sentence(first_line);
  return builder.finish();
}

}  // namespace lvzoo
