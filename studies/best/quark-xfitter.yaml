# Written by `gpdml promote`: good and varied trials of a study of quark, xfitter (rebuilt).
format: 3
study: quark-xfitter-7b35926d
bundled: true
pdf: xfitter
data:
  bebek_1978: c1a3cb54bf83345e
  dally_1981: 1ee5073294121c09
  dally_1982: e50b157050aa01e6
  horn_2008: 91ea1f74f44ba823
  huber_2008: 9620f8af97024e4c
  na7_1986: 5de256e729b11cb4
trials:
  129:
    width: 96
    depth: 1
    learning_rate: 0.013156
    c_learning_rate: 0.051041
    lambda: 0.62315
    dropout: 0.13212
    weight_decay: 0.0023206
  167:
    width: 64
    depth: 5
    learning_rate: 0.0048608
    c_learning_rate: 0.010519
    lambda: 0.45454
    dropout: 0.0038956
    weight_decay: 1.3467e-06
  26:
    width: 109
    depth: 3
    learning_rate: 0.0098997
    c_learning_rate: 0.08145
    lambda: 0.00041451
    dropout: 0.066371
    weight_decay: 1.5367e-07
  20:
    width: 50
    depth: 2
    learning_rate: 0.0016201
    c_learning_rate: 0.014054
    lambda: 0.0005344
    dropout: 0.0026352
    weight_decay: 0.00092986
  90:
    width: 47
    depth: 1
    learning_rate: 0.0066954
    c_learning_rate: 0.014627
    lambda: 0.0011083
    dropout: 0.14706
    weight_decay: 4.3701e-06
  38:
    width: 103
    depth: 1
    learning_rate: 0.003747
    c_learning_rate: 0.11256
    lambda: 0.17827
    dropout: 0.13934
    weight_decay: 4.8461e-07
  61:
    width: 26
    depth: 2
    learning_rate: 0.0035104
    c_learning_rate: 0.026312
    lambda: 0.057882
    dropout: 0.035316
    weight_decay: 3.9441e-07
  31:
    width: 46
    depth: 3
    learning_rate: 0.009391
    c_learning_rate: 0.039983
    lambda: 0.67519
    dropout: 0.01897
    weight_decay: 0.0003851
# checksum: gpdml-d863e6acae08141d
