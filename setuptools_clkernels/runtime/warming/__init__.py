"""`warm`: has the user's own driver build what the package has no native code for."""
