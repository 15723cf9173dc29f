#pragma once

// The device of the calling thread's context, or 0 if it has none.
int current_device();
