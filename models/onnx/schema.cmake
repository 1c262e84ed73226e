# Turns ONNX's own schema into a header of its numbers, such as onnx::NodeProto::op_type, for protozero to write with.
# Google's protobuf library is not used: Debian's static one cannot be linked into a shared object such as a Python
# module, and the shared one would be needed by every run of the program.
find_file(GYRUS_ONNX_SCHEMA onnx/onnx.proto REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${GYRUS_ONNX_SCHEMA})
file(READ ${GYRUS_ONNX_SCHEMA} schema)
string(REGEX REPLACE "//[^\n]*" "" schema "${schema}")
string(REGEX REPLACE "\n *(syntax|package|option|reserved) [^;]*;" "" schema "${schema}")
# message NodeProto {              ->  namespace NodeProto {
string(REGEX REPLACE "(message|enum) ([A-Za-z]+) {" "namespace \\2 {" schema "${schema}")
string(REGEX REPLACE "oneof ([a-z_]+) {" "inline namespace \\1 {" schema "${schema}")
# optional string op_type = 4;     ->  inline constexpr int op_type = 4;
string(REGEX REPLACE "\n *([A-Za-z0-9]+ +)*([A-Za-z0-9_]+) *= *([0-9A-Fx]+)[^;]*;" "\ninline constexpr int \\2 = \\3;"
       schema "${schema}")
file(CONFIGURE OUTPUT generated/onnx_schema.h CONTENT "#pragma once\nnamespace gyrus::onnx {@schema@}\n" @ONLY)
