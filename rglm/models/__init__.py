"""From a user's call to an immutable fitted model, and what that gives for each row."""
