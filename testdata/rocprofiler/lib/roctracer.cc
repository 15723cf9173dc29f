#include "records.h"

int roctracer_next_record(const Activity *record, const Activity **next) {
  *next = record + 1;
  return 0;
}
