"""Plain text tools that every step shares."""
