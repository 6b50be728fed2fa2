include "_table_solver.pyx"
