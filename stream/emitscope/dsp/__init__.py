"""Signal processing on NumPy or CuPy arrays: results stay where their input is."""
