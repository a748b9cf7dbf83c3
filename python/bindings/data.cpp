// Arrays, frames and sentences from Python.
#include <lvzoo/train/data/formats/held.h>
#include <lvzoo/train/data/formats/numbers/arrays.h>
#include <lvzoo/train/data/in_memory.h>

#include <pybind11/numpy.h>

#include "bindings.h"

namespace lvzoo::python {
namespace {

using Cells = py::array_t<double, py::array::c_style | py::array::forcecast>;

// `examples` is what a lvzoo._data.Examples returns.
Dataset dataset_from(const py::object& examples, const std::string& name, const ReadOptions& options) {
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
  DataTable table;
  for (const py::handle& column : examples) {
    auto [title, cells, levels] =
        column.cast<std::tuple<std::string, Cells, std::optional<std::vector<std::string>>>>();
    table.names.push_back(title);
    table.columns.push_back({levels ? ValueKind::Class : ValueKind::Real,
                             {cells.data(), cells.data() + cells.size()},
                             std::move(levels).value_or(std::vector<std::string>())});
  }
  return read_held_table(name, table, options);
}

std::unique_ptr<InMemory> in_memory(const py::object& examples, const std::string& label) {
  const auto read = [examples = hold(examples)](const std::string& name, const ReadOptions& options) {
    // Under --emission categorical, a mixture takes an array as columns of classes, and an HMM takes it as tokens.
    const Modality wanted =
        options.table_modality == Modality::Classes ? Modality::Classes : options.modality.value_or(Modality::Bits);
    const char* layout = has_vocabulary(wanted) ? "text" : is_sequence(wanted) ? "steps" : "vectors";
    Dataset data;
    in_python([&] { data = dataset_from((*examples)(layout), name, options); });
    return data;
  };
  return std::make_unique<InMemory>(read, label);
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<InMemory>(module, "InMemory").def(py::init(&in_memory)).def_property_readonly("name", &InMemory::name);
}

}  // namespace lvzoo::python
