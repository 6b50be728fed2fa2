include "_classifier.pyx"
