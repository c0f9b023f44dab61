# The pion's valence quarks. docs/cards.md explains each key.
hadron: pion
valence: {u: 1, dbar: 1}
charges: {u: 2/3, dbar: 1/3}

components:              # each with its prior, which no search changes
  valence:
    log_c: {centre: 0.2, width: 2.0}
    log_sigma: {centre: 0.0, width: 0.3}

pdfs: [jam21, xfitter]

data:
  folders: [quark]
  exclude: []            # names from `gpdml data list`

training:
  steps: 64

folds: 5
sampler: random

search:                  # a single number in place of a range fixes the value
  width: {low: 16, high: 128, log: true}
  depth: {low: 1, high: 5}
  learning_rate: {low: 5.0e-4, high: 2.0e-2, log: true}
  c_learning_rate: {low: 0.01, high: 0.15, log: true}
  lambda: {low: 1.0e-4, high: 1.0, log: true}
  dropout: {low: 0.0, high: 0.2}
  weight_decay: {low: 1.0e-7, high: 1.0e-2, log: true}
