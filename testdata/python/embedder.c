// A program that gets its interpreter from libpython.
extern int Py_BytesMain(int count, char **arguments);
extern char PyCode_Type[], PyUnicode_Type[];

// Using a type, as PyUnicode_CheckExact does, moves it out of libpython and into the program.
const char *volatile used_type;

int main(int count, char **arguments) {
  used_type = PyCode_Type;
  used_type = PyUnicode_Type;
  return Py_BytesMain(count, arguments);
}
