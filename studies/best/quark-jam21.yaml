# Written by `gpdml promote` from a study of quark, jam21 (rebuilt).
format: 3
study: quark-jam21-b80bd344
bundled: true
pdf: jam21
data:
  bebek_1978: c1a3cb54bf83345e
  dally_1981: 1ee5073294121c09
  dally_1982: e50b157050aa01e6
  horn_2008: 91ea1f74f44ba823
  huber_2008: 9620f8af97024e4c
  na7_1986: 5de256e729b11cb4
trials:
  171:
    width: 16
    depth: 1
    learning_rate: 0.00018662
    c_learning_rate: 0.017315
    lambda: 0.10919
    dropout: 0.19386
    weight_decay: 1.0709e-06
  26:
    width: 109
    depth: 3
    learning_rate: 0.0015687
    c_learning_rate: 0.08145
    lambda: 0.16906
    dropout: 0.066371
    weight_decay: 1.5367e-07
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
  23:
    width: 29
    depth: 3
    learning_rate: 0.0018101
    c_learning_rate: 0.011665
    lambda: 1.2017
    dropout: 0.15912
    weight_decay: 1.2032e-06
  114:
    width: 48
    depth: 1
    learning_rate: 0.00023081
    c_learning_rate: 0.079816
    lambda: 1.926
    dropout: 0.024543
    weight_decay: 0.0008422
  136:
    width: 18
    depth: 5
    learning_rate: 0.00018387
    c_learning_rate: 0.14987
    lambda: 2.8198
    dropout: 0.032989
    weight_decay: 1.7641e-07
# checksum: gpdml-f593f8ad39fd128e
