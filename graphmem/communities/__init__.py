"""The Leiden hierarchy and its summaries."""
