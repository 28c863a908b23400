#pragma once

// NaN sorts last, as in NumPy. For integers the second test is always false.
inline bool comes_before(T a, T b) { return a < b || (b != b && a == a); }
