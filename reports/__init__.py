"""JUnit out and in, the merge, and the reports made from it."""
