"""Utilities that are independent of the physics: errors, files, hashes and worker processes."""
