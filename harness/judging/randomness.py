"""How much of a value is decided by random numbers. Two implementations never draw the same ones."""

from enum import IntEnum


class Randomness(IntEnum):
    """In rising order, so that the result of an operator has the `max` of its operands'."""

    NONE = 0
    VALUES = 1  # its shape and dtype can still be compared
    SHAPE = 2  # and its values. Only its dtype can be compared
