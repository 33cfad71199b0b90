/* The file that is read and the one that is written. The path "-" is standard input or output. */
#ifndef PIPELINE_FILES_H
#define PIPELINE_FILES_H

#include <stdbool.h>
#include <stddef.h>

/* Returns a descriptor, or complains and returns -1. */
int input_open(const char* path);

/* Reads what comes within a glance, if anything, behind the `filled` bytes that `block` has. */
bool input_read_some(int input, unsigned char* block, size_t capacity, size_t* filled,
                     bool* at_end);

/* A regular file grows under a temporary name, so its own never stands for a part of it.
 * A pipe or a device gets the data as it comes. */
typedef struct Output {
  int descriptor;
  char* path;
  char* temporary_path; /* NULL unless such a file exists. */
} Output;

/* output_close() follows it, even if it fails. */
bool output_open(Output* output, const char* path);

bool output_write(Output* output, const unsigned char* bytes, size_t size);

/* Puts the file on the disk, and gives it its name. */
bool output_commit(Output* output);

/* Removes a file that was not committed. */
void output_close(Output* output);

#endif
