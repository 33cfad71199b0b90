kernel void add(global const uchar* added, global uchar* kept, global uchar* before, ulong size) {
  for (ulong index = 0; index < size; ++index) {
    before[index] = kept[index];
    kept[index] += added[index];
  }
}
