#include <lvzoo/core/embedded.h>
#include <lvzoo/train/data/built_in/built_in.h>
#include <lvzoo/train/data/formats/formats.h>
#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/read.h>

#include <array>

namespace lvzoo {
namespace {

Dataset read_digits(Split split, const ReadOptions& options) {
  constexpr std::array paths{"train/data/digits/train.csv", "train/data/digits/valid.csv",
                             "train/data/digits/test.csv"};
  Input input("digits", embedded_file(paths[static_cast<size_t>(split)]));
  return read_any_format(input, {.modality = options.modality.value_or(Modality::Bits),
                                 .width = options.width,
                                 .keeps_source = options.keeps_source});
}

}  // namespace

bool is_built_in(const std::string& source) { return source == "digits" || source == "bars" || source == "sentences"; }

Dataset read_dataset(const std::string& source, const ReadOptions& options, Split split) {
  if (InMemory::is_name(source)) return InMemory::read(source, options);
  if (options.modality && is_tensor(*options.modality))
    refuse(source, 1, "the model reads tensors, which come from Python and from no file");
  if (!is_built_in(source)) {
    Input input(source);
    return read_any_format(input, options);
  }
  if (options.may_find_bits() || (options.table_modality && options.table_modality->values == ValueKind::Mixed)) {
    ReadOptions plain = options;
    plain.table_modality.reset();
    if (plain.modality == Modality{ValueKind::Mixed}) plain.modality = Modality::Bits;
    return read_dataset(source, plain, split);
  }
  if (!options.inputs.empty()) refuse(source, 1, "a built-in set has no --inputs");
  if (source != "digits" && options.modality && has_typed_columns(*options.modality))
    refuse(source, 1, "this built-in set is no table; leave out --emission");
  if (source == "sentences") {
    if (options.modality == Modality::Bits) refuse(source, 1, kTextForBits);
    return make_sentences(split, options);
  }
  if (options.modality == Modality::Text) refuse(source, 1, kBitsForText);
  return source == "bars" ? make_bars(split, options) : read_digits(split, options);
}

}  // namespace lvzoo
