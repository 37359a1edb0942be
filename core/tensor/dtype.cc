#include "core/tensor/dtype.h"

namespace headrace {

std::span<const DTypeInfo> AllDTypes() {
  static constexpr DTypeInfo kTypes[] = {
      {DType::kBool, "bool", 1, 'b', 6},
      {DType::kInt8, "int8", 1, 'i', 0},
      {DType::kInt16, "int16", 2, 'i', 0},
      {DType::kInt32, "int32", 4, 'i', 0},
      {DType::kInt64, "int64", 8, 'i', 0},
      {DType::kUInt8, "uint8", 1, 'u', 1},
      {DType::kUInt16, "uint16", 2, 'u', 1},
      {DType::kUInt32, "uint32", 4, 'u', 1},
      {DType::kUInt64, "uint64", 8, 'u', 1},
      {DType::kFloat16, "float16", 2, 'f', 2},
      {DType::kFloat32, "float32", 4, 'f', 2},
      {DType::kFloat64, "float64", 8, 'f', 2},
      {DType::kBFloat16, "bfloat16", 2, 'V', 4},
      {DType::kFloat8E4M3FN, "float8_e4m3fn", 1, 'V', 10},
      {DType::kFloat8E5M2, "float8_e5m2", 1, 'V', 12},
      {DType::kComplex64, "complex64", 8, 'c', 5},
      {DType::kComplex128, "complex128", 16, 'c', 5},
      {DType::kString, "string", 0, 'U', -1},
      {DType::kBytes, "bytes", 0, 'S', -1},
  };
  return kTypes;
}

}  // namespace headrace
