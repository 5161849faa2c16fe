"""Repeats the experiments of the two papers that Emitscope builds on."""
