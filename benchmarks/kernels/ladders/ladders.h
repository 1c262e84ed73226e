#pragma once

#include "diagnostics/checks/op_case.h"

// A ladder is one op written several times, from naive to fast: docs/ladders.md.
namespace gyrus::ladders {

// Graphs whose last step is the ladder's op.
OpCase mil_loss_case(Shape logits, int pool, int top_k);
OpCase norm_statistics_case(Shape x);
OpCase adam_case(int parameters);
OpCase matrix_product_case(int rows, int inputs, int outputs);
OpCase convolution_case(Shape x, int outputs, int dilation = 1);

}  // namespace gyrus::ladders
