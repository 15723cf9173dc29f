// A program for any C library.
#include <unistd.h>

int main(void) {
  char byte;
  if (write(1, "ready\n", 6) != 6)
    return 1;
  while (read(0, &byte, 1) == 1) {
  }
}
