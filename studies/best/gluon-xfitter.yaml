# Written by `gpdml promote` from a study of gluon, xfitter (rebuilt), stand-in data.
format: 3
study: gluon-xfitter-380e9b94
bundled: true
pdf: xfitter
data:
  hackett_2023_curve: cfc651ca1e8b91f8
trials:
  50:
    width: 38
    depth: 1
    learning_rate: 0.00030494
    c_learning_rate: 0.052351
    lambda: 0.10066
    dropout: 0.16371
    weight_decay: 4.3903e-06
  183:
    width: 22
    depth: 4
    learning_rate: 0.0027999
    c_learning_rate: 0.01279
    lambda: 0.17251
    dropout: 0.16937
    weight_decay: 1.3265e-07
  169:
    width: 25
    depth: 5
    learning_rate: 0.00010314
    c_learning_rate: 0.013515
    lambda: 0.26025
    dropout: 0.036071
    weight_decay: 0.0046105
  96:
    width: 111
    depth: 4
    learning_rate: 0.00011987
    c_learning_rate: 0.031144
    lambda: 0.44364
    dropout: 0.17541
    weight_decay: 0.00034753
  99:
    width: 68
    depth: 4
    learning_rate: 0.00011314
    c_learning_rate: 0.037467
    lambda: 0.63514
    dropout: 0.0064285
    weight_decay: 1.522e-07
  109:
    width: 108
    depth: 2
    learning_rate: 0.0028013
    c_learning_rate: 0.11212
    lambda: 1.1874
    dropout: 0.08043
    weight_decay: 0.0028905
  146:
    width: 20
    depth: 2
    learning_rate: 0.00011725
    c_learning_rate: 0.043313
    lambda: 1.9736
    dropout: 0.18903
    weight_decay: 0.0070075
  190:
    width: 54
    depth: 1
    learning_rate: 0.00017105
    c_learning_rate: 0.011988
    lambda: 2.8799
    dropout: 0.034505
    weight_decay: 0.005203
# checksum: gpdml-18b91298757068d3
