"""JUnit files: ours, written and read, and those of other tools."""
