# gpdml beside LHAPDF. In a clone: conda env create --file environment.yml && conda activate gpdml
name: gpdml
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - lhapdf
  - pip
  - pip:
      - --editable .
