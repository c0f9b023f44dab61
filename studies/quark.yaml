# The pion's valence quarks. docs/cards.md explains each key.
format: 3
hadron: pion
valence: {u: 1, dbar: 1}

components:              # each with its prior, which no search changes
  valence:
    log_c: {centre: 0.2, width: 2.0}
    log_sigma: {centre: 0.0, width: 0.3}

pdfs: [jam21, xfitter]

data:
  folders: [quark]
  exclude: []            # names from `gpdml data list`

training:
  steps: 60

folds: 5
sampler: random          # These data hardly tell trials apart, so the trials should cover the space evenly.

search:                  # a single number in place of a range fixes the value
  width: {low: 16, high: 128, log: true}
  depth: {low: 1, high: 5}
  learning_rate: {low: 1.0e-4, high: 3.0e-3, log: true}
  c_learning_rate: {low: 0.01, high: 0.15, log: true}
  lambda: {low: 0.1, high: 3.0, log: true}
  dropout: {low: 0.0, high: 0.2}
  weight_decay: {low: 1.0e-7, high: 1.0e-2, log: true}
