"""Durable chats: history, windows, profiles and replies."""
