/* Usage: look_up LIBRARY FUNCTION...
 *
 * Loads the library at run time, and prints the vendor's names that do not lead to the function. */
#include <dlfcn.h>
#include <stdio.h>

static void compare(void* library, const char* kind, const char* function) {
  char name[128];
  snprintf(name, sizeof name, "_SISCI_PUBLIC_FUNC_%s_%s", kind, function);
  void* found = dlsym(library, name);
  if (found == NULL || found != dlsym(library, function)) {
    puts(name);
  }
}

int main(int count, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  if (library == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  for (int index = 2; index < count; ++index) {
    compare(library, "ST", arguments[index]);
    compare(library, "MT", arguments[index]);
  }
  return dlclose(library);
}
