include "_edge_energy.pyx"
