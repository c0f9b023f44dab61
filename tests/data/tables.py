"""Small synthetic tables that several tests share."""

import numpy as np

from gpdml.data.reader import read_dataset
from tests.helpers import write_file

CLEAN = "Q2,F,err\n0.6,0.433,0.017\n0.75,0.341,0.022\n1.6,0.233,0.014\n"
POINTS = np.array([[0.6, 0.75, 1.6], [0.433, 0.341, 0.233], [0.017, 0.022, 0.014]])
HEPDATA_YAML = """\
independent_variables:
- header: {name: Q**2, units: GEV**2}
  values: [{value: 0.6}, {low: 0.7, high: 0.8}, {value: 1.0}, {value: 1.6, low: 1.4, high: 2.0}]
dependent_variables:
- header: {name: FORMFACTOR(PI+)}
  qualifiers: [{name: RE, value: E- P --> E- PI+ N}]
  values:
  - value: 0.433
    errors: [{symerror: 0.008, label: stat}, {asymerror: {plus: 0.02, minus: -0.01}, label: 'sys,model'}]
  - value: 0.341
    errors: [{symerror: 0.022, label: stat}]
  - value: '-'
  - value: 0.233
    errors: [{symerror: 6.0085837%, label: stat}]
"""
HEPDATA_CSV = """\
#: table_doi: 10.17182/hepdata.00000.v1/t1
#: name: Table 1
#: description: Made for this test, with a comma.

#: keyword reactions: E- P --> E- PI+ N
#: RE,,,E- P --> E- PI+ N
Q**2 [GEV**2],Q**2 [GEV**2] LOW,Q**2 [GEV**2] HIGH,FORMFACTOR(PI+),stat +,stat -,"sys,model +","sys,model -"
0.6,0.6,0.6,0.433,0.008,-0.008,0.02,-0.01
0.75,0.7,0.8,0.341,0.022,-0.022,,
1.0,1.0,1.0,-,,,,
1.6,1.4,2.0,0.233,6.0085837%,-6.0085837%,,

"""
SAME_POINTS = {
    "clean.csv": CLEAN,
    "excel.csv": "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n"),
    "quoted.csv": 'Q2,F,err\n"0,6","0,433","0,017"\n"0,75","0,341","0,022"\n"1,6","0,233","0,014"\n',
    "title.csv": "JLab results, 2008\n\n" + CLEAN.upper().replace("\n0.75", "\n,,\n\n0.75"),
    "tabs.tsv": CLEAN.replace(",", "\t").replace("Q2", "Q^2 (GeV^2)").replace("F", "Fpi"),
    "aligned.dat": "#  -t    F_pi   error\n  0.6   0.433  1.7E-2\n  0.75  0.341  2.2D-2\n  1.6   0.233  .014\n",
    "negative.csv": "t [GeV²],F,err\n−0.6,0.433,0.017\n-0.75,0.341,0.022\n−1.6,0.233,0.014\n",
    "brackets.dat": "Q2 F\n0.6 0.433(17)\n0.75 0.341 (22)\n1.6 2.33(14)e-1\n",
    "plusminus.csv": "|t|,F\n0.6,0.433 ± 0.008 ± 0.015\n0.75,0.341+/-0.022\n1.6,0.233 +0.018 -0.010\n",
    "parts.csv": "Q2,F,stat,sys+,sys-\n0.6,0.433,0.008,0.02,-0.01\n0.75,0.341,0.022,0,0\n1.6,0.233,0.014,0,0\n",
    "percent.csv": "Q2,F,err (%)\n0.6,0.433,3.9260970\n0.75,0.341,6.4516129\n1.6,0.233,6.0085837%\n",
    "fermi.csv": "Q2 [fm^-2],F,err\n" + "".join(f"{t / 0.1973269804**2},{f},{e}\n" for t, f, e in POINTS.T),
    "scaled.csv": "Q2,Q2F,err\n0.6,0.2598,0.0102\n0.75,0.25575,0.0165\n1.6,0.3728,0.0224\n",
    "hepdata.yaml": HEPDATA_YAML,
    "hepdata.csv": HEPDATA_CSV,
    "uneven-tabs.dat": "Q2\t\tF\terr\n0.6\t\t0.433\t0.017\n0.7500000000\t0.341\t0.022\n1.6\t\t0.233\t0.014\n",
    "tabs-and-spaces.dat": "Q2\tF\terr\n0.6\t0.433\t0.017\n0.75   0.341   0.022\n1.6\t0.233\t0.014\n",
    "mixed-header.dat": "Q2\t F   err\nGeV^2\t1\t1\n0.6\t0.433\t0.017\n0.75 0.341\t0.022\n1.6\t0.233\t0.014\n",
    "mixed-aligned.dat": "Q2\tF\tstat sys\n0.6\t0.433\t0.008 0.015\n0.75\t0.341\t0.022 0\n1.6\t0.233\t0.014 0\n",
    "tabs-with-words.tsv": "Q2\tF\tstat err\tlab\n0.6\t.433\t.017\tA 1\n0.75\t.341\t.022\tA 2\n1.6\t.233\t.014\tA 3\n",
    "spaced-sides.dat": "Q2  F\n0.6  0.433 +0.020 -0.014\n0.75  0.341 +0.022 -0.022\n1.6  0.233 +0.018 -0.010\n",
    "beam.csv": "Q2,E (GeV),F,err\n0.6,3.0,0.433,0.017\n0.75,3.5,0.341,0.022\n1.6,4.0,0.233,0.014\n",
    "argument.csv": CLEAN.replace("F,err", "F(Q2),σ(F)"),
    "level.csv": CLEAN.replace("err", "sys (68% CL)"),
    "counted.csv": "n,Q2,F,err\n1,0.6,0.433,0.017\n2,0.75,0.341,0.022\n3,1.6,0.233,0.014\n",
    "hepdata-tabs.tsv": HEPDATA_CSV.replace(",", "\t").replace("sys\tmodel", "sys,model"),
    "hash-colon.csv": "#: name: ours\nQ2,F,stat,sys\n0.6,0.433,0.008,0.015\n0.75,0.341,0.022,0\n1.6,0.233,0.014,0\n",
}
NEW = "Q2,F,err\n0.55,0.44,0.02\n2.1,0.19,0.01\n"  # points that no bundled set has
VALENCE = "# flavour: valence\n# scale: 2 GeV\n"


def read_table(text, name="table.csv", **options):
    return read_dataset(write_file(name, text), options)


def get_numbers(dataset):
    return np.array([dataset.minus_t, dataset.value, dataset.error])
