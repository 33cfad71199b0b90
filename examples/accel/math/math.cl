kernel void vector_add(global const float* a, global const float* b, global float* sum) {
  const size_t index = get_global_id(0);
  sum[index] = a[index] + b[index];
}

// The matrices lie row after row.
kernel void matrix_multiply(global const float* a, global const float* b, global float* product,
                            uint rows, uint inner, uint columns) {
  const size_t column = get_global_id(0);
  const size_t row = get_global_id(1);
  float sum = 0;
  for (size_t step = 0; step < inner; ++step) {
    sum += a[row * inner + step] * b[step * columns + column];
  }
  product[row * columns + column] = sum;
}
