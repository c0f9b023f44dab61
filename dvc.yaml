stages: {}
