# The proton's H, from lattice moments. docs/cards.md explains each key, and how to run this card.
format: 3
hadron: proton
valence: {u: 2, d: 1}

components:              # with the pion's priors, unchanged
  u_v:
    log_c: {centre: 0.2, width: 2.0}
    log_sigma: {centre: 0.0, width: 0.3}
  d_v:
    log_c: {centre: 0.2, width: 2.0}
    log_sigma: {centre: 0.0, width: 0.3}
  sea:
    log_c: {centre: -0.5, width: 0.7}
    log_sigma: {centre: -0.357, width: 0.4}
  gluon:
    log_c: {centre: -0.5, width: 0.7}
    log_sigma: {centre: -0.357, width: 0.4}

pdfs: [NNPDF31_nlo_as_0118_luxqed]

data:
  folders: [proton]

training:
  steps: 60

search:
  width: {low: 16, high: 128}
  depth: {low: 1, high: 5}
  learning_rate: {low: 1.0e-4, high: 3.0e-3}
  c_learning_rate: {low: 0.01, high: 0.15}
  lambda: {low: 0.1, high: 3.0}
  dropout: {low: 0.0, high: 0.2}
  weight_decay: {low: 1.0e-7, high: 1.0e-2}
