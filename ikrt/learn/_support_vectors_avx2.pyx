include "_support_vectors.pyx"
