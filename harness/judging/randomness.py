"""How much of a value is decided by random numbers. Two implementations never draw the same ones."""

from enum import IntEnum


class Randomness(IntEnum):
    """How much of a value is random. An operator's result has the `max` of its operands'."""

    NONE = 0
    VALUES = 1  # its shape and dtype can still be compared
    SHAPE = 2  # and its values. Only its dtype can be compared
