"""The chat and embedding models."""
