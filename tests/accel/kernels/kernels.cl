typedef struct {
  float x, y;
} Point;

kernel void scale(global int* values, short factor) { values[get_global_id(0)] *= factor; }

kernel void swap(global int* input, global int* output, global int* seen) {
  const size_t index = get_global_id(0);
  seen[index] = output[index];
  output[index] = input[index];
  input[index] = -1;
}

kernel void shift(global Point* points, Point by, float weight, uint groups) {
  points[get_global_id(0)].x += by.x * weight;
  points[get_global_id(0)].y += by.y * get_local_size(0);
}

kernel void mark(global int* place) { *place = MARK; }

kernel void crash(global volatile int* values, ulong address) {
  values[0] = -1;
  *(global volatile int*)address = 1;
}

kernel void forever(global volatile int* values) {
  for (values[0] = -1; values[0] != 0;) {
  }
}
