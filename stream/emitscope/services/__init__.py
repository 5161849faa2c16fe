"""What a signal probably is, from its measurements alone, and what the user's band plans call its frequency."""
