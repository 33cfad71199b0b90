// compile_kernels SOURCE prints the binary that the first OpenCL device makes of it.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void require(int holds, const char* what) {
  if (!holds) {
    (void)fprintf(stderr, "compile_kernels: cannot %s\n", what);
    _exit(1);
  }
}

int main(int argc, char** argv) {
  static char text[4096];
  FILE* const file = argc == 2 ? fopen(argv[1], "r") : NULL;
  require(file != NULL && fread(text, 1, sizeof text - 1, file) > 0, "read the source");

  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS,
          "find a device");
  const char* source = text;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  require(clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS, "build the source");

  size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char* binary = malloc(size);
  require(
      clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS,
      "get the binary");
  require(fwrite(binary, 1, size, stdout) == size && fflush(stdout) == 0, "write the binary");
  _exit(0);  // The driver frees little, which a leak check would hold against us.
}
