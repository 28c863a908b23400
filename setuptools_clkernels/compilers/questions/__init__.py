"""Asks clang about a program, which it reads as each tested driver would."""
