#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/text/json_lines.h>
#include <lvzoo/train/data/formats/text/text_table.h>
#include <lvzoo/train/data/parsing/json.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/parsing/unicode.h>

namespace lvzoo {
namespace {

using nlohmann::json;

// One line's object, whose keys match in any case.
class Record {
 public:
  Record(const std::string& file, const Line& line) : file_(file), line_(line.number) {
    const std::string_view text = trim(line.text);
    if (!text.starts_with('{')) fail("JSON Lines needs one whole object on each line, as in {\"text\": \"a b\"}");
    object_ = JsonText{text, file, line.number}.parse<json>();
  }

  const json* find(const std::string& key) const {
    const std::string wanted = fold_name(key);
    const json* found = nullptr;
    for (auto entry = object_.begin(); entry != object_.end(); ++entry) {
      if (fold_name(entry.key()) != wanted) continue;
      if (found != nullptr) fail("more than one key is named " + excerpt(key));
      found = &entry.value();
    }
    return found;
  }

  const std::string& text(const std::vector<std::string>& keys) const {
    for (const std::string& key : keys) {
      const json* value = find(key);
      if (value == nullptr) continue;
      if (!value->is_string()) fail(excerpt(key) + " must be a string, not " + value->type_name());
      const auto& sentence = value->get_ref<const std::string&>();
      if (sentence.find('\0') != std::string::npos) fail("the text holds a NUL character");
      return sentence;
    }
    fail("the object has no key " + excerpt(keys[0]) + "; choose another with --text-column");
  }

  std::string label(const std::string& key) const {
    const json* value = find(key);
    if (value == nullptr || value->is_null()) return "";
    if (value->is_structured()) fail(excerpt(key) + " must be a string or a number, not " + value->type_name());
    return value->is_string() ? value->get<std::string>() : value->dump();
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { refuse(file_, line_, cause); }

  std::string_view file_;
  int64_t line_;
  json object_;
};

}  // namespace

bool looks_like_json_lines(Lines& lines) {
  const std::string_view first = trim(lines.peek(0)->text);
  return first.starts_with('{') && first.find(':') != std::string_view::npos && json::accept(first);
}

Dataset read_json_lines(Lines& lines, const ReadOptions& options) {
  const std::vector<std::string> text_keys = text_column_names(options);
  const std::string label_key = options.label_column.empty() ? "label" : options.label_column;
  TextBuilder builder(lines.name(), options);
  bool has_label_key = false;
  while (const std::optional<Line> line = lines.next()) {
    const Record record(lines.name(), *line);
    builder.add_words(record.text(text_keys), line->number);
    builder.end_sentence(line->number);
    builder.labels.add(record.label(label_key));
    if (options.keeps_source && !options.id_column.empty())
      builder.source().ids.push_back(record.label(options.id_column));
    has_label_key = has_label_key || record.find(label_key) != nullptr;
  }
  Dataset data = builder.finish();
  if (!has_label_key && !options.label_column.empty()) {
    refuse(data.name, data.lines[0], "--label-column " + excerpt(label_key) + " is not a key of any line");
  }
  return data;
}

}  // namespace lvzoo
