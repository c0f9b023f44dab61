# Written by `gpdml promote` from a study of pion, jam21 (rebuilt), stand-in data.
format: 3
study: pion-jam21-1d8f1d2e
bundled: true
pdf: jam21
data:
  bebek_1978: c1a3cb54bf83345e
  dally_1981: 1ee5073294121c09
  dally_1982: e50b157050aa01e6
  hackett_2023_curve: cfc651ca1e8b91f8
  hackett_2023_quark_curve: 04005b26ce5bcbbc
  horn_2008: 91ea1f74f44ba823
  huber_2008: 9620f8af97024e4c
  na7_1986: 5de256e729b11cb4
trials:
  40:
    width: 50
    depth: 3
    learning_rate: 0.00033756
    c_learning_rate: 0.01038
    lambda: 0.10625
    dropout: 0.16653
    weight_decay: 0.0017157
  26:
    width: 109
    depth: 3
    learning_rate: 0.0015687
    c_learning_rate: 0.08145
    lambda: 0.16906
    dropout: 0.066371
    weight_decay: 1.5367e-07
  30:
    width: 26
    depth: 5
    learning_rate: 0.00087433
    c_learning_rate: 0.10362
    lambda: 0.24805
    dropout: 0.092208
    weight_decay: 0.00050459
  173:
    width: 19
    depth: 1
    learning_rate: 0.00028758
    c_learning_rate: 0.085923
    lambda: 0.47105
    dropout: 0.1979
    weight_decay: 0.00013477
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
# checksum: gpdml-7085ece123015e26
