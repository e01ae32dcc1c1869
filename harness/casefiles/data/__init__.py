"""The inputs and stored outputs of a model: found beside it, read, checked, or made up."""
