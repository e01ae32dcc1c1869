"""The local engine's sandbox: Landlock for files, and a seccomp supervisor for what Landlock does not cover.

A supervisor starts for each worker, so this package imports nothing of the host's that is slow to load.
"""
