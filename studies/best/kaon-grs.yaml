# Written by `gpdml promote`: good and varied trials of a study of kaon, grs (a model, no errors).
format: 3
study: kaon-grs-f808a69d
bundled: true
pdf: grs
data:
  kaon_dally_1980: 03b952eb992a53ab
  kaon_na7_1986: 4107c60c57b9fc25
trials:
  189:
    width: 33
    depth: 2
    learning_rate: 0.0013279
    c_learning_rate: 0.019202
    lambda: 0.026709
    dropout: 0.12795
    weight_decay: 0.00099655
  126:
    width: 124
    depth: 5
    learning_rate: 0.017298
    c_learning_rate: 0.087764
    lambda: 0.40903
    dropout: 0.17026
    weight_decay: 1.4167e-07
  53:
    width: 19
    depth: 5
    learning_rate: 0.0107
    c_learning_rate: 0.14247
    lambda: 0.00014955
    dropout: 0.047742
    weight_decay: 0.0071874
  8:
    width: 40
    depth: 1
    learning_rate: 0.018165
    c_learning_rate: 0.13325
    lambda: 0.0020363
    dropout: 0.0099
    weight_decay: 3.3298e-07
  136:
    width: 18
    depth: 5
    learning_rate: 0.00096797
    c_learning_rate: 0.14987
    lambda: 0.84556
    dropout: 0.032989
    weight_decay: 1.7641e-07
  3:
    width: 73
    depth: 5
    learning_rate: 0.0027446
    c_learning_rate: 0.012541
    lambda: 0.00052071
    dropout: 0.01201
    weight_decay: 5.2541e-07
  52:
    width: 55
    depth: 5
    learning_rate: 0.00062293
    c_learning_rate: 0.14122
    lambda: 0.001873
    dropout: 0.18863
    weight_decay: 0.009342
  183:
    width: 22
    depth: 4
    learning_rate: 0.018558
    c_learning_rate: 0.01279
    lambda: 0.00043784
    dropout: 0.16937
    weight_decay: 1.3265e-07
# checksum: gpdml-5cb76416de8a1326
