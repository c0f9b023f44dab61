"""Readers and upgrades for the files of earlier releases: fits, tables, cards and pipelines."""
