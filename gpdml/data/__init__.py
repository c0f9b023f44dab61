"""Data sets and PDF tables: reading, selecting and storing them, and joining them with a card."""
