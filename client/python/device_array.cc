#include "client/python/device_array.h"

#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <vector>

#include "client/python/arrays.h"
#include "client/python/gil.h"

namespace headrace::python {
namespace {

namespace nb = nanobind;

// DLPack's number for the default stream, which is what None means.
constexpr intptr_t kDefaultStream = 1;

struct Export {
  DeviceArray array;
  std::vector<int64_t> strides;
  DLManagedTensor managed;
};

std::pair<int, int> LocationOf(const DeviceArray& array) {
  const DeviceLocation location = array.memory->device().location();
  return {location.dlpack_type, location.index};
}

// A consumer renames the capsule when it takes the tensor over.
void DestroyCapsule(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  managed->deleter(managed);
}

nb::object ToDlpack(const DeviceArray& array, std::optional<intptr_t> stream,
                    nb::handle /*max_version*/, std::optional<std::pair<int, int>> device,
                    std::optional<bool> copy) {
  const auto [type, index] = LocationOf(array);
  if (copy.value_or(false) || (device && *device != LocationOf(array))) {
    throw nb::buffer_error(
        "a DeviceArray is only exported in place; numpy() copies it to the host");
  }
  // The upload ended before the pop did, so the stream has nothing to wait for.
  array.memory->UseOn(stream.value_or(kDefaultStream));

  auto* exported = new Export{array};
  Shape& shape = exported->array.tensor.shape;
  exported->strides.assign(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    exported->strides[axis - 2] = exported->strides[axis - 1] * shape[axis - 1];
  }
  const DTypeInfo& info = InfoOf(array.tensor.dtype);
  exported->managed = {
      .dl_tensor = {.data = array.tensor.data.get(),
                    .device = {static_cast<DLDeviceType>(type), index},
                    .ndim = static_cast<int>(shape.size()),
                    .dtype = {static_cast<uint8_t>(info.dlpack_code),
                              static_cast<uint8_t>(info.item_bytes * 8), /*lanes=*/1},
                    .shape = shape.data(),
                    .strides = exported->strides.data()},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return nb::steal(PyCapsule_New(&exported->managed, "dltensor", DestroyCapsule));
}

nb::object ToHost(const DeviceArray& array) {
  Tensor host = array.tensor;
  host.data = Download(array.memory->device(), array.tensor.bytes());
  return ToArray(std::move(host));
}

}  // namespace

void BindDeviceArray(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray",
                          "A tensor on an accelerator. Any framework's from_dlpack takes it.")
      .def_prop_ro("shape",
                   [](const DeviceArray& array) {
                     nb::list extents;
                     for (const int64_t extent : array.tensor.shape) extents.append(extent);
                     return nb::tuple(extents);
                   })
      .def_prop_ro("dtype",
                   [](const DeviceArray& array) { return NumpyTypeOf(array.tensor.dtype); })
      .def("numpy", &ToHost, "A copy on the host.")
      .def("__array__",
           [](const DeviceArray&, const nb::args&, const nb::kwargs&) {
             throw nb::type_error("a DeviceArray is not in host memory; numpy() copies it there");
           })
      .def("__dlpack_device__", &LocationOf)
      .def("__dlpack__", &ToDlpack, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(), nb::arg("dl_device") = nb::none(),
           nb::arg("copy") = nb::none());
}

}  // namespace headrace::python
