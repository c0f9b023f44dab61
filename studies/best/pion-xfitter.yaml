# Written by `gpdml promote` from a study of pion, xfitter (rebuilt), stand-in data.
format: 3
study: pion-xfitter-d2147e1a
bundled: true
pdf: xfitter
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
  187:
    width: 52
    depth: 2
    learning_rate: 0.0021795
    c_learning_rate: 0.016954
    lambda: 0.1079
    dropout: 0.10511
    weight_decay: 6.2824e-07
  79:
    width: 28
    depth: 5
    learning_rate: 0.00018392
    c_learning_rate: 0.12972
    lambda: 0.1673
    dropout: 0.14546
    weight_decay: 2.0668e-06
  169:
    width: 25
    depth: 5
    learning_rate: 0.00010314
    c_learning_rate: 0.013515
    lambda: 0.26025
    dropout: 0.036071
    weight_decay: 0.0046105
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
  109:
    width: 108
    depth: 2
    learning_rate: 0.0028013
    c_learning_rate: 0.11212
    lambda: 1.1874
    dropout: 0.08043
    weight_decay: 0.0028905
  66:
    width: 86
    depth: 4
    learning_rate: 0.002164
    c_learning_rate: 0.078883
    lambda: 1.6891
    dropout: 0.18866
    weight_decay: 9.2208e-07
  190:
    width: 54
    depth: 1
    learning_rate: 0.00017105
    c_learning_rate: 0.011988
    lambda: 2.8799
    dropout: 0.034505
    weight_decay: 0.005203
# checksum: gpdml-189ac710ac935ee4
