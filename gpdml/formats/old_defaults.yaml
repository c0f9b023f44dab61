# What the cards of earlier releases said. `gpdml upgrade` gives today's value to a setting that still has its old one.
# A setting marked `gone` belonged to a model that no longer exists, and is deleted whatever its value.
"0.2":
  quark: &card
    training: {steps: 64}
    sampler: random
    search: &search
      width: {low: 16, high: 128}
      depth: {low: 1, high: 5}
      learning_rate: {low: 5.0e-4, high: 2.0e-2}
      c_learning_rate: {low: 0.01, high: 0.15}
      dropout: {low: 0.0, high: 0.2}
      weight_decay: {low: 1.0e-7, high: 1.0e-2}
  gluon: {<<: *card, training: {steps: 40}}
  kaon: {<<: *card, training: {steps: 40}}
  pion: {<<: *card, training: {steps: 192}}
  paper:
    quark:
      training: {steps: 100000, x_nodes: 6, t_nodes: 24}
      study:
        training: {steps: 1500, x_nodes: 4, t_nodes: 16}
        search: &rates {learning_rate: {low: 1.0e-3, high: 1.0e-2}, c_learning_rate: {low: 1.0e-3, high: 1.0e-2}}
    gluon:
      training: {steps: 100000, x_nodes: 16, t_nodes: 10}
      study: {training: {steps: 1500, t_nodes: 8}, search: *rates}

"0.1":
  quark: &first_card
    data: {}
    model: gone
    profile: gone
    training: {steps: 300, x_nodes: gone, t_nodes: gone, beta2: gone, correlations: gone}
    search: {<<: *search, c_learning_rate: {low: 0.03, high: 0.15}, shape_weight: gone}
  gluon: *first_card
  paper:
    quark: &first_paper
      model: {pole: gone, exact_forward_limit: gone, scaled_inputs: gone, silent_start: gone}
      training: {steps: 100000, x_nodes: 6, t_nodes: 24, beta2: gone, correlations: gone}
      hyperparameters: {shape_weight: gone}
    gluon: {<<: *first_paper, training: {steps: 100000, x_nodes: 16, t_nodes: 10, beta2: gone, correlations: gone}}
