kernel void says(int x) { printf("%d\n", x); }
