"""Every overload of the OpenCL C 1.2 built-ins, as code to run in two builds."""
