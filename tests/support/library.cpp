#include "tests/support/library.h"

#include <lvzoo/train/queries/answer_json.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo::testing {

Options Library::parse(const std::string& flags) const {
  Options options{{"threads", "1"}};
  std::string name;
  for (const std::string& word : split(flags, ' ')) {
    if (word.starts_with("--")) {
      options.set(name = word.substr(2), "true");
    } else if (!word.empty()) {
      options.set(name, name == "init" || name == "init-assignments" ? (path() / word).string() : word);
    }
  }
  return options;
}

Json Library::train(const std::string& run, const std::string& flags) {
  return serialized(lvzoo::train(known, parse(flags).with({{"out", path() / run}}), *this).result);
}

Json Library::resume(const std::string& run, const std::string& flags) {
  Options options = parse(flags);
  options.erase("threads");
  return serialized(lvzoo::resume(known, path() / run, options, *this).result);
}

Json Library::compare(const std::string& out, const std::string& flags) {
  return serialized(lvzoo::compare(known, parse(flags).with({{"out", path() / out}}), *this).value());
}
Json Library::report(const std::string& out, const std::string& flags) {
  return serialized(write_report(known, path() / out, parse(flags), *this));
}
Json Library::eval(const std::string& run, const std::string& flags) {
  return serialized(evaluate(known, path() / run, parse(flags), *this));
}
Json Library::audit(const std::string& run, const std::string& flags) {
  return serialized(lvzoo::audit(known, path() / run, parse(flags), *this));
}
Json Library::sample(const std::string& run, const std::string& flags) {
  return samples_json(lvzoo::sample(known, path() / run, parse(flags), *this));
}

std::vector<Json> Library::infer(const std::string& run, const std::string& contents, const std::string& flags) {
  std::string printed;
  write_answers(known, path() / run, parse("--data " + write("input.txt", contents) + " " + flags), *this,
                [&](std::string_view piece) { printed += piece; });
  std::vector<Json> answers;
  for (const std::string& line : split(printed, '\n')) {
    if (!line.empty()) answers.push_back(Json::parse(line));
  }
  return answers;
}

std::vector<Json> Library::predict(const std::string& run, const std::string& contents, const std::string& flags) {
  std::vector<Json> lines;
  lvzoo::predict(known, path() / run, parse(flags + " --data " + write("input.txt", contents)), *this,
                 [&](const Prediction& next) { lines.push_back(prediction_json(next)); });
  return lines;
}

void Library::import(const std::string& run, const Json& tables) {
  import_tables(known, write(run + ".json", tables.dump()), {{"out", path() / run}}, *this);
}
Json Library::tables(const std::string& run) const { return export_tables(known, path() / run); }
std::vector<Json> Library::metrics(const std::string& run) const {
  std::vector<Json> rows;
  for (const EpochRecord& record : read_metrics(path() / run)) rows.push_back(serialized(record));
  return rows;
}
std::string Library::read(const std::string& name) const { return read_file(path() / name); }

void Library::stage(const std::string& activity) {
  const std::scoped_lock lock(mutex_);
  stages_ += activity + "\n";
}

void Library::note(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  notes_ += message + "\n";
}

}  // namespace lvzoo::testing
