"""Which of a clone's tests are the change's own, and which version of each runs on which side."""
