# Written by `gpdml promote`: good and varied trials of a study of quark, jam21 (rebuilt).
study: quark-jam21-adcb1c38
study_run: 5351b53f0343490cac2c7629101c2ca5
pdf: jam21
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
