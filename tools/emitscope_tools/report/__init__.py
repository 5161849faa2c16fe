"""`emitscope report`: a history's or recordings' findings as one printable page."""
