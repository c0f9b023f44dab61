from gpdml.config.loading import load_card
from tests.helpers import write_file

CARD = """format: 3
hadron: pion
valence: {u: 1, dbar: 1}
components:
  valence: {log_c: {centre: 0.2, width: 2.0}, log_sigma: {centre: 0.0, width: 0.3}}
pdfs: [jam21]
data: {folders: [quark]}
"""


def create_card(settings="", purpose="fit"):
    """Write studies/mine.yaml with these further settings, and load it."""
    write_file("studies/mine.yaml", CARD + settings)
    return load_card("mine", purpose=purpose)
