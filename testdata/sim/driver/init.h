#pragma once

// Whether a call to cuInit has come to its end.
bool is_initialized();
