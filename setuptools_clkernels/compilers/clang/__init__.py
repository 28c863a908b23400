"""The OpenCL C front end that the offline targets share."""
