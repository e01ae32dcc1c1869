"""The machine under a cell: its CPU, its emulator, its processes and its files."""
