#include "client/python/messages.h"

#include <nanobind/stl/string.h>

namespace headrace::python {
namespace {

namespace nb = nanobind;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// `index` is -1 for a field that is not repeated.
nb::object ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& access = *message.GetReflection();
#define HEADRACE_FIELD(Type) \
  (index < 0 ? access.Get##Type(message, field) : access.GetRepeated##Type(message, field, index))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return nb::cast(HEADRACE_FIELD(Int32));
    case FieldDescriptor::CPPTYPE_INT64:
      return nb::cast(HEADRACE_FIELD(Int64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return nb::cast(HEADRACE_FIELD(UInt32));
    case FieldDescriptor::CPPTYPE_UINT64:
      return nb::cast(HEADRACE_FIELD(UInt64));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return nb::cast(HEADRACE_FIELD(Double));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return nb::cast(HEADRACE_FIELD(Float));
    case FieldDescriptor::CPPTYPE_BOOL:
      return nb::cast(HEADRACE_FIELD(Bool));
    case FieldDescriptor::CPPTYPE_ENUM:
      return nb::cast(HEADRACE_FIELD(Enum)->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return nb::cast(HEADRACE_FIELD(String));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ToDict(HEADRACE_FIELD(Message));
  }
#undef HEADRACE_FIELD
  return nb::none();
}

}  // namespace

nb::dict ToDict(const Message& message) {
  nb::dict result;
  const google::protobuf::Reflection& access = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    nb::object value = nb::none();
    if (field->is_repeated()) {
      nb::list values;
      for (int j = 0; j < access.FieldSize(message, field); ++j)
        values.append(ValueOf(message, field, j));
      value = values;
    } else if (!field->has_presence() || access.HasField(message, field)) {
      value = ValueOf(message, field, -1);
    }
    result[field->name().c_str()] = value;
  }
  return result;
}

}  // namespace headrace::python
