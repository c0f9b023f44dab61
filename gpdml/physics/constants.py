"""Physical constants (Particle Data Group, 2022) and the scales at which gpdml works."""

HBAR_C_GEV_FM = 0.1973269804
PION_MASS_GEV = 0.13957
NUCLEON_MASS_GEV = 0.938272  # the proton's, which by isospin symmetry is also the neutron's
INPUT_SCALE_GEV = 2.0  # of PDF tables and of the model, as in the paper
SCALES_GEV = (1.3, 100.0)  # the range of the evolution; below it, the coupling is too large for perturbation theory
