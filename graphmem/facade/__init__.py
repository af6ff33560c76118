"""The parts of `Memory`, by subject. They check input and call; the logic lies below."""
