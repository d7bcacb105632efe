format: jb-book
root: book/intro
parts:
  - caption: Start here
    chapters:
      - file: book/reference/your_data
      - file: book/reference/papers
  - caption: Orbits
    numbered: 1
    chapters:
      - glob: notebooks/orbits/*
  - caption: Spectra
    numbered: 1
    chapters:
      - glob: notebooks/spectra/*
  - caption: Orbit reference
    chapters:
      - file: book/conventions
      - file: book/reference/observations
      - file: book/reference/fit
      - file: book/reference/predict
      - file: book/reference/surveys
      - file: book/reference/flow
  - caption: Spectra reference
    chapters:
      - file: book/reference/surrogates
      - file: book/reference/emulator
      - file: book/reference/retrieval
      - file: book/reference/explore
  - caption: The project
    chapters:
      - file: book/reference/api
      - file: book/benchmarks
      - file: book/reference/limits
      - file: book/reference/troubleshooting
      - file: book/reference/bibliography
      - file: book/reference/contributing
