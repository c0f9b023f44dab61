# Written by `gpdml promote`: good and varied trials of a study of gluon, jam21 (rebuilt), stand-in data.
format: 3
study: gluon-jam21-1360dda2
bundled: true
pdf: jam21
data:
  hackett_2023_curve: cfc651ca1e8b91f8
trials:
  17:
    width: 76
    depth: 2
    learning_rate: 0.0013239
    c_learning_rate: 0.024735
    lambda: 0.01057
    dropout: 0.18467
    weight_decay: 2.4562e-06
  136:
    width: 18
    depth: 5
    learning_rate: 0.00096797
    c_learning_rate: 0.14987
    lambda: 0.84556
    dropout: 0.032989
    weight_decay: 1.7641e-07
  172:
    width: 26
    depth: 5
    learning_rate: 0.011932
    c_learning_rate: 0.017411
    lambda: 0.0062979
    dropout: 0.019538
    weight_decay: 0.0012653
  8:
    width: 40
    depth: 1
    learning_rate: 0.018165
    c_learning_rate: 0.13325
    lambda: 0.0020363
    dropout: 0.0099
    weight_decay: 3.3298e-07
  52:
    width: 55
    depth: 5
    learning_rate: 0.00062293
    c_learning_rate: 0.14122
    lambda: 0.001873
    dropout: 0.18863
    weight_decay: 0.009342
  126:
    width: 124
    depth: 5
    learning_rate: 0.017298
    c_learning_rate: 0.087764
    lambda: 0.40903
    dropout: 0.17026
    weight_decay: 1.4167e-07
  114:
    width: 48
    depth: 1
    learning_rate: 0.0012386
    c_learning_rate: 0.079816
    lambda: 0.30118
    dropout: 0.024543
    weight_decay: 0.0008422
  150:
    width: 19
    depth: 5
    learning_rate: 0.0098076
    c_learning_rate: 0.071006
    lambda: 0.0010399
    dropout: 0.12421
    weight_decay: 1.1939e-07
# checksum: gpdml-dae50ecabf279bd2
