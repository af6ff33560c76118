"""From a question to a small, cited context and an answer."""
