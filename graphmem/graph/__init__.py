"""Entities and facts, derived from what the chunks say."""
