"""A change to TVM as a diff, a checkout, wheels or a built tree, and the TVM on each side of it."""
