# cython: boundscheck=False
include "_classifier.pyx"
