// Links no MPI: it loads an MPI program that was built as a library, as interpreters do.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  const int scope = strcmp(argv[2], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
  void* library = dlopen(argv[1], RTLD_NOW | scope);
  if (library == NULL) return puts(dlerror());
  int (*program)(int, char**) = (int (*)(int, char**))dlsym(library, "main");
  const int status = program(1, argv);
  dlclose(library);
  return status;
}
