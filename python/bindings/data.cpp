// Arrays, frames and sentences from Python.
#include <lvzoo/train/data/formats/held.h>
#include <lvzoo/train/data/formats/numbers/arrays.h>
#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/run/splits/held_tensors.h>

#include <pybind11/numpy.h>

#include <numeric>

#include "bindings.h"

namespace lvzoo::python {
namespace {

using Cells = py::array_t<double, py::array::c_style | py::array::forcecast>;

// `examples` is a lvzoo._data.Readable, or HeldTensors.
Dataset dataset_from(const py::object& examples, const std::string& name, const ReadOptions& options) {
  if (py::isinstance<HeldTensors>(examples)) return dataset_of_tensors(name, examples.cast<HeldTensors>(), options);
  if (py::isinstance<py::list>(examples))
    return read_held_sentences(name, examples.cast<std::vector<std::string>>(), options);
  if (py::isinstance<py::array>(examples)) {
    const py::array array = py::array::ensure(examples, py::array::c_style);
    const char kind = array.dtype().kind();
    using enum ArrayHeader::Kind;
    const ArrayHeader header{.kind = kind == 'f'   ? Float
                                     : kind == 'i' ? Signed
                                                   : Unsigned,
                             .item_bytes = static_cast<size_t>(array.itemsize()),
                             .big_endian = array.dtype().byteorder() == '>',
                             .shape = {array.shape(), array.shape() + array.ndim()}};
    return read_held_array(name, header, array.data(), options);
  }
  RawTable table{.name = name, .origin = RawTable::Origin::Frame, .header_line = 1};
  for (const py::handle& column : examples) {
    const auto [title, cells] = column.cast<std::pair<std::string, py::object>>();
    table.lines.resize(py::len(cells));
    if (py::isinstance<py::list>(cells)) {
      RawColumn& text = table.columns.emplace_back(title);
      for (const py::handle& cell : cells) text.add(cell.cast<std::string>(), /*quoted=*/false);
    } else {
      const auto numbers = cells.cast<Cells>();
      table.columns.emplace_back(title, std::vector(numbers.data(), numbers.data() + numbers.size()));
    }
  }
  std::iota(table.lines.begin(), table.lines.end(), 1);
  return read_held_table(table, options);
}

std::unique_ptr<InMemory> in_memory(const py::object& examples, const py::object& as_tensors,
                                    const std::string& label) {
  const auto read = [examples = hold(examples), as_tensors = hold(as_tensors)](const std::string& name,
                                                                               const ReadOptions& options) {
    const Modality wanted = options.for_table().modality.value_or(Modality::Bits);
    const char* layout = has_vocabulary(wanted) ? "text" : is_sequence(wanted) ? "steps" : "vectors";
    const bool may_be_text = has_vocabulary(options.modality.value_or(Modality::Text)) &&
                             (!options.table_modality || options.table_modality->values == ValueKind::Mixed);
    Dataset data;
    in_python([&] {
      const auto& known = options.known.tensor_shapes;
      const auto by_step =
          known && known->inputs ? std::optional(!known->inputs->empty() && known->inputs->front() < 0) : std::nullopt;
      py::object found = py::none();
      if (is_tensor(wanted) || options.takes_tensors)
        found = (*as_tensors)(options.takes_tensors ? std::nullopt : std::optional(is_sequence(wanted)),
                              options.tensors_have_inputs, by_step);
      data = dataset_from(found.is_none() ? (*examples)(layout, may_be_text, options.order_of_words_matters) : found,
                          name, options);
    });
    return data;
  };
  return std::make_unique<InMemory>(read, label);
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<HeldTensors>(module, "HeldTensors")
      .def(py::init(
          [](const Tensor& x, const std::optional<Tensor>& inputs, const std::vector<int64_t>& offsets,
             bool inputs_by_step) { return HeldTensors{x, inputs.value_or(Tensor()), offsets, inputs_by_step}; }));
  py::class_<InMemory>(module, "InMemory").def(py::init(&in_memory)).def_property_readonly("name", &InMemory::name);
}

}  // namespace lvzoo::python
