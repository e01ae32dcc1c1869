"""What runs inside a cell, and the types that the host shares with it."""
