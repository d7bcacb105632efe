format: jb-book
root: book/intro
parts:
  - caption: Orbits
    chapters:
      - glob: notebooks/orbits/*
  - caption: Spectra
    chapters:
      - glob: notebooks/spectra/*
  - caption: Reference
    chapters:
      - glob: book/reference/*
