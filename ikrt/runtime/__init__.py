"""The Cython runtime. The folder c/ holds the C99 that runs on the board."""
