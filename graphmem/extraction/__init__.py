"""What one source says: the names it mentions and the statements that link them."""
