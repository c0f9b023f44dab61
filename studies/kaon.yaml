# The kaon's two valence quarks. docs/cards.md explains each key.
format: 3
hadron: kaon
valence: {u: 1, sbar: 1}

components:              # each with its prior, which no search changes
  u_v:                   # No data fix either slope alone, so ln c has the width of the pion's sea and gluon.
    log_c: {centre: 0.2, width: 0.7}
    log_sigma: {centre: 0.0, width: 0.3}
  sbar_v:
    log_c: {centre: 0.2, width: 0.7}
    log_sigma: {centre: 0.0, width: 0.3}

pdfs: [grs]

data:
  folders: [kaon]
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
