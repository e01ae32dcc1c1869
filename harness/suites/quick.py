"""The sample of the large suites that the default run holds. The host reads this, so it imports nothing."""

QUICK: dict[str, tuple[str, ...]] = {}
