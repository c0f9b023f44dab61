# `--recipe paper` lays these settings over a card's. The paper gives no lambda, weight decay, starting c or grid:
# those are our choices.
format: 3

quark:
  data: {exclude: [bebek_1974, bebek_1976, horn_2008], keep_superseded: true}
  model: {start_c: 1.0}
  training: {steps: 100000, x_nodes: 6, t_nodes: 24}
  hyperparameters:
    width: 64
    depth: 3
    learning_rate: 5.0e-4
    c_learning_rate: 5.0e-4
    lambda: 1.0e-3
    dropout: 0.05
    weight_decay: 1.0e-5
  study:                 # what differs in `gpdml study quark --recipe paper`
    training: {x_nodes: 4, t_nodes: 16}
    search:
      steps: {low: 500, high: 100000}
      learning_rate: {low: 2.0e-4, high: 1.0e-2}
      c_learning_rate: {low: 2.0e-4, high: 1.0e-2}
      lambda: {low: 1.0e-4, high: 1.0}

gluon:
  data: {exclude: []}
  model: {start_c: 1.0}
  training: {steps: 100000, x_nodes: 16, t_nodes: 10}
  hyperparameters:
    width: 64
    depth: 3
    learning_rate: 2.0e-4
    c_learning_rate: 2.0e-4
    lambda: 1.0e-3
    dropout: 0.05
    weight_decay: 1.0e-5
  study:                 # what differs in `gpdml study gluon --recipe paper`
    training: {t_nodes: 8}
    search:
      steps: {low: 500, high: 100000}
      learning_rate: {low: 2.0e-4, high: 1.0e-2}
      c_learning_rate: {low: 2.0e-4, high: 1.0e-2}
      lambda: {low: 1.0e-4, high: 1.0}
