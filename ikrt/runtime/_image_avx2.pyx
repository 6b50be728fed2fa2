include "_image.pyx"
