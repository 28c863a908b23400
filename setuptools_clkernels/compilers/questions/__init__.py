"""Questions about a program that clang answers, as each tested driver would."""
