"""The process that the host talks to, with its forks and the requests that they answer."""
