"""Uses clang to find out facts about a program, reading it as each tested driver would."""
