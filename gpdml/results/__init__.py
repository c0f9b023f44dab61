"""Ensembles: planning, saving and using them."""
