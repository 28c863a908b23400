"""The stated limits on input. docs/configuration.md lists them for authors."""

MIB = 1 << 20

SOURCE_BYTES = 16 * MIB
INCLUDE_DEPTH = 64
COMPUTED_INCLUDE_STEPS = 20_000
MATRIX_PROGRAMS = 10_000
OBJECT_BYTES = 256 * MIB
BUNDLE_BYTES = 4096 * MIB
