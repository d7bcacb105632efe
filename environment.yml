# The environment that Binder builds. To use it locally: micromamba create -f environment.yml
name: exo-lib
channels:
  - conda-forge
dependencies:
  - python=3.12
  - astropy-base
  - h5py
  - ipykernel
  - ipywidgets
  - jupyterlab
  - jupyterlab-myst  # folds the solutions
  - jupytext
  - matplotlib-base
  - numpy
  - pandas
  - scipy
  - pip
  - pip:
      # conda-forge's Diffrax is too old for current JAX.
      - diffrax>=0.7
      - coronagraph==1.1
      - -e .
