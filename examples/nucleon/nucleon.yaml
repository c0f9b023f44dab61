# The proton's H and E, from the measured form factors of the proton and the neutron. docs/nucleon.md explains it.
format: 3
hadron: proton
valence: {u: 2, d: 1}

components:              # each with the priors of its H and of its E, which no search changes
  u_v:
    log_c: &log_c {centre: 0.6, width: 1.0}
    log_sigma: &log_sigma {centre: -0.357, width: 0.4}
    E:                   # Its forward limit is kappa N q(x) x^delta (1 - x)^eta.
      kappa: 1.673
      delta: &delta {centre: 0.0, width: 0.15}
      eta: &eta {centre: 3.0, width: 1.5}
      log_c: *log_c
      log_sigma: *log_sigma
  d_v:
    log_c: *log_c
    log_sigma: *log_sigma
    E: {kappa: -2.033, delta: *delta, eta: *eta, log_c: *log_c, log_sigma: *log_sigma}

pdfs: [CT18NNLO]

data:
  folders: [nucleon]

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
