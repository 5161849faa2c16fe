"""The layout of the detector's output, shared by its training targets and its decoder.

Each cell of ``CELL`` rows by ``CELL`` columns holds, for each label, these fields.
"""

CELL = 8
LOGIT = 0
CENTRE = 1
"""The band's centre, in cells from the cell's centre."""
LOG_WIDTH = 2
"""The natural logarithm of the band's width in cells."""
START = 3
STOP = 4
"""The part of the cell's time that the emission covers, as offsets from the cell's own edges, in cells."""
NARROWEST_ROWS = 1.0
