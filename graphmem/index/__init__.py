"""The in-process search index of a space, derived from its stored chunks."""
