// The arguments of one product, and the log in which a job says what it passed.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string>

inline std::string text_of(const char *separator, std::initializer_list<int64_t> numbers) {
  std::string text;
  for (int64_t number : numbers)
    text += (text.empty() ? "" : separator) + std::to_string(number);
  return text;
}

// No two numbers are the same, in one problem or between them. Those of a wide one need 64 bits.
struct Problem {
  explicit Problem(bool wide = false) : Problem(++made, wide ? int64_t{1} << 33 : 0) {}

  int op_a, op_b; // from 0
  int64_t batch, m, n, k, lda, ldb, ldc, stride_a, stride_b, stride_c;
  int algorithm;

  std::string trans() const { return {"NTC"[op_a], "NTC"[op_b]}; }

  std::string shape(bool batched) const { return text_of("x", {batched ? batch : 1, m, n, k}); }

  // As the tests write an event.
  std::string text(const std::string &type, bool batched) const {
    return type + " " + trans() + " " + shape(batched) + " ld=" + text_of(",", {lda, ldb, ldc});
  }

  std::string strides() const { return " strides=" + text_of(",", {stride_a, stride_b, stride_c}); }

  std::string choice() const { return " algorithm=" + std::to_string(algorithm); }

private:
  static inline int made;

  Problem(int number, int64_t above) : op_a(number % 3), op_b(number / 3 % 3) {
    int64_t next = 16 * number + above;
    for (int64_t *member : {&batch, &m, &n, &k, &lda, &ldb, &ldc})
      *member = next++;
    for (int64_t *member : {&stride_a, &stride_b, &stride_c})
      *member = next++ + (int64_t{1} << 40);
    algorithm = number % 2 ? -number : number;
  }
};

inline void log_product(const std::string &function, const std::string &text, int status) {
  printf("gemm %s%s%s", function.c_str(), text.empty() ? "" : " ", text.c_str());
  if (status != 0)
    printf(" status=%d", status);
  putchar('\n');
}
