"""Parsers of data files. Each line and column is interpreted by an exact rule, reported as unused, or rejected."""
