"""`verify --tree`: which libraries and which Python run before and after a change."""
