"""The paper's two sectors, as run cards."""

from gpdml.config.loading import load_bundled_card

QUARK = load_bundled_card("quark")
GLUON = load_bundled_card("gluon")
